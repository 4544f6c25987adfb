// Keeps the console current, and gives its forms the chosen period.
'use strict';

const [refreshEvery, patience] = [3000, 10000];
const byId = (id) => document.getElementById(id);
const field = (name, page = document) => page.querySelector(`#period [name=${name}]`);
const parse = (text) => new DOMParser().parseFromString(text, 'text/html');
const shownMarkup = new Map();
let refreshedAt = new Date();

// A part is left alone if it has not changed. One in which the reader has selected text waits, and is dimmed.
function update(fresh) {
  const old = byId(fresh.id);
  const selection = getSelection();
  const hasChanged = shownMarkup.get(fresh.id) !== fresh.outerHTML;
  const isHeld = hasChanged && !selection.isCollapsed && selection.containsNode(old, true);
  old.classList.toggle('old', isHeld);
  if (hasChanged && !isHeld) {
    shownMarkup.set(fresh.id, fresh.outerHTML);
    const [scrolled, focused] = [old.querySelector('.table')?.scrollLeft, [...old.querySelectorAll('button')].indexOf(document.activeElement)];
    old.replaceWith(fresh);
    enhanceTables(fresh);
    fresh.querySelector('.table')?.scrollTo(scrolled ?? 0, 0);
    fresh.querySelectorAll('button')[focused]?.focus({preventScroll: true});
  }
}

function show(page) {
  const parts = [...page.querySelectorAll('#head, #live > section, #foot')];
  if (parts.length !== document.querySelectorAll('#head, #live > section, #foot').length) {
    location.reload();  // the token's access has changed
    return;
  }
  const top = scrollY;
  parts.forEach(update);
  scrollTo(scrollX, top);
  ['from', 'to'].forEach((name) => { field(name).defaultValue = field(name, page).defaultValue; });  // unless the reader has typed
  refreshedAt = new Date();
}

function showAge(trouble) {
  const when = refreshedAt.toLocaleString('en-GB', {dateStyle: 'medium', timeStyle: 'long'});
  byId('refreshed').textContent = `Last refreshed ${when}.`;
  Object.assign(byId('stale'), {hidden: !trouble, textContent: trouble ? `${trouble} These figures are of ${when}. Trying again.` : ''});
  document.body.classList.toggle('stale', Boolean(trouble));
}

// Returns what went wrong, if anything did.
async function refresh() {
  const response = await fetch(location.href, {signal: AbortSignal.timeout(6 * patience)});
  const page = parse(await response.text());
  if (response.status === 401) {
    location.reload();
  } else if (!response.ok || !page.getElementById('live')) {
    return `No fresh figures came: ${page.getElementById('error')?.textContent ?? `status ${response.status}`}.`;
  } else {
    show(page);
  }
  return '';
}

async function keepCurrent() {
  if (!document.hidden) {
    const silent = 'The daemon does not answer.';
    const late = setTimeout(showAge, Math.max(0, refreshEvery + patience - (Date.now() - refreshedAt)), byId('stale').hidden ? 'Fresh figures are late.' : silent);
    showAge(await refresh().catch(() => silent));
    clearTimeout(late);
  }
  setTimeout(keepCurrent, refreshEvery);
}

function addPeriod({target, formData}) {
  formData.set('tz', field('tz').value);
  const kind = target.id === 'search' && byId('kind').value;
  if (kind) {
    formData.set(kind, byId('subject').value.trim());
  }
  // A job is found whenever it came. A time with no date is passed on, to be refused by name.
  for (const name of target.classList.contains('of-period') && kind !== 'job' ? ['from', 'to'] : []) {
    formData.set(name, `${field(name).value} ${field(`${name}-time`).value}`.trim());
  }
}

if (byId('period')) {
  pristineParts.forEach(([id, markup]) => shownMarkup.set(id, markup));
  const showComing = () => { byId('coming').hidden = false; };
  for (const form of document.querySelectorAll('#reports form.controls')) {
    form.addEventListener('formdata', (event) => form.id !== 'month' && addPeriod(event));
    form.addEventListener('submit', showComing);
  }
  byId('budget').addEventListener('click', showComing);
  addEventListener('pageshow', () => { byId('coming').hidden = true; });
  showAge('');
  setTimeout(keepCurrent, refreshEvery);
}
