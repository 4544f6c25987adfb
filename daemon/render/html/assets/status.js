// Keeps the console current, and keeps the reader's choices in its address and in its links.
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
  const size = (of) => of.querySelector('#what-if [name=as-of]');
  size(document).value = size(page).value;
  updateLinks();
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

const timeIn = (name) => `${field(name).value} ${field(`${name}-time`).value}`.trim();
const otherChoices = {tz: '#period [name=tz]', month: '[name=month]', by: '[name=by]', set: '[name=set]', kind: '#kind', subject: '#subject'};
const otherFields = () => Object.entries(otherChoices).map(([name, place]) => [name, document.querySelector(place)]).filter(([, input]) => input);

// What is as the page came is left out, so that an address with no period keeps up with the record.
function chosen() {
  const isChosen = (name) => timeIn(name) !== field(name).defaultValue || new URLSearchParams(location.search).has(name);
  const times = isChosen('from') || isChosen('to') ? ['from', 'to'] : [];
  const isChanged = ([name, input]) => name === 'tz' || input.value !== (input.defaultValue ?? input.options[0].value);
  return new URLSearchParams([...times.map((name) => [name, timeIn(name)]), ...otherFields().filter(isChanged).map(([name, {value}]) => [name, value])]);
}

function takeChoices(choices) {
  for (const name of ['from', 'to'].filter((each) => choices.has(each))) {
    [field(name).value, field(`${name}-time`).value] = [choices.get(name).slice(0, 10), choices.get(name).slice(11, 16)];
  }
  otherFields().filter(([name]) => choices.has(name)).forEach(([name, input]) => { input.value = choices.get(name); });
}

// `route` is the last part of a report's path.
function addChoices(parameters, route) {
  parameters.set('tz', field('tz').value);
  parameters.set('back', chosen());
  if (route === 'statement') {
    parameters.set('month', document.querySelector(otherChoices.month).value);
  }
  // A job is found whenever it came. A time with no date is passed on, to be refused by name.
  if (!['statement', 'report', 'budget'].includes(route) && !parameters.has('job')) {
    ['from', 'to'].forEach((name) => parameters.set(name, timeIn(name)));
  }
}

function updateLinks() {
  for (const link of document.querySelectorAll('main a[href*="v1/"]')) {
    const address = new URL(link.href);
    addChoices(address.searchParams, address.pathname.split('/').pop());
    link.href = address;
  }
}

function keepChoices() {
  history.replaceState(null, '', `?${chosen()}`);
  updateLinks();
}

function fillForm({target, formData}) {
  if (target.id === 'search') {
    formData.set(byId('kind').value, byId('subject').value.trim());
  }
  addChoices(formData, target.id === 'month' ? 'report' : 'audit');
  keepChoices();
}

if (byId('period')) {
  pristineParts.forEach(([id, markup]) => shownMarkup.set(id, markup));
  takeChoices(new URLSearchParams(location.search));
  updateLinks();
  byId('reports').addEventListener('change', keepChoices);
  const showComing = () => { byId('coming').hidden = false; };
  for (const form of document.querySelectorAll('#reports form.controls')) {
    form.addEventListener('formdata', fillForm);
    form.addEventListener('submit', showComing);
  }
  byId('budget').addEventListener('click', showComing);
  addEventListener('pageshow', () => {
    byId('coming').hidden = true;
    updateLinks();
  });
  showAge('');
  setTimeout(keepCurrent, refreshEvery);
}
