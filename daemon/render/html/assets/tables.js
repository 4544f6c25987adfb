// Sorts tables by their exact figures, folds long ones, and saves their CSV.
'use strict';

// What the reader chose, by section, for a table that is replaced by a fresh one.
const choices = new Map();
const pristineParts = [...document.querySelectorAll('#head, #live > section, #foot')].map(({id, outerHTML}) => [id, outerHTML]);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Each row with those that are nested under it.
function treeOf(rows) {
  const path = [{depth: -1, below: []}];
  for (const row of rows) {
    const branch = {row, depth: Number(row.dataset.depth ?? 0), below: []};
    while (path.at(-1).depth >= branch.depth) {
      path.pop();
    }
    path.at(-1).below.push(branch);
    path.push(branch);
  }
  return path[0].below;
}

function sortBy(table, heading, descending) {
  const names = new Intl.Collator('en', {numeric: true});
  const compare = (a, b) => {
    const difference = Number(a.dataset.exact) - Number(b.dataset.exact);
    return Number.isNaN(difference) ? names.compare(a.textContent, b.textContent) : difference;
  };
  const [body] = table.tBodies;
  const cellOf = (row) => row.cells[heading.cellIndex];
  const inOrder = (branches) => branches.sort((a, b) => compare(cellOf(a.row), cellOf(b.row)) * (descending ? -1 : 1))
    .flatMap(({row, below}) => [row, ...inOrder(below)]);
  body.append(...inOrder(treeOf(body.rows)));
  table.querySelectorAll('th').forEach((other) => other.removeAttribute('aria-sort'));
  heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
}

function makeSortable(table, choice) {
  for (const heading of table.querySelectorAll('th:not(:empty, [data-fixed])')) {
    const onclick = () => {
      const before = heading.getAttribute('aria-sort');
      Object.assign(choice, {column: heading.cellIndex, descending: before ? before === 'ascending' : heading.classList.contains('n')});
      sortBy(table, heading, choice.descending);
    };
    heading.dataset.printed = heading.textContent;  // a heading with a button is not repeated on each sheet
    heading.replaceChildren(element('button', {onclick}, heading.textContent));
    if (choice.column === heading.cellIndex) {
      sortBy(table, heading, choice.descending);
    }
  }
}

// The button stays, so that it keeps the keyboard's focus.
function fold(list, before, label, choice = {}) {
  const button = element('button', {className: 'more'});
  const show = () => {
    list.classList.toggle('folded', !choice.isOpen);
    Object.assign(button, {textContent: choice.isOpen ? 'Show fewer' : label, ariaExpanded: String(Boolean(choice.isOpen))});
  };
  button.onclick = () => {
    choice.isOpen = !choice.isOpen;
    show();
  };
  show();
  before.after(button);
}

function enhanceTables(part) {
  for (const table of part.querySelectorAll('table')) {
    const live = table.closest('#live > section');
    const choice = choices.get(live?.id) ?? {};
    if (live) {
      choices.set(live.id, choice);
    }
    if (table.closest('.bill, .cards')) {  // on a phone each row is a card, in which a cell has its heading beside it
      const labels = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
      table.querySelectorAll('td').forEach((cell) => { cell.dataset.label = labels[cell.cellIndex]; });
    }
    makeSortable(table, choice);
    const rows = table.tBodies[0].rows.length;
    if (rows > 24 && table.matches('section:not(.bill) > .table table')) {
      fold(table, table.parentElement, `Show all ${rows.toLocaleString('en')} rows`, choice);
    }
  }
}

async function saveCsv({target}) {
  const packed = Uint8Array.from(atob(target.dataset.csv), (letter) => letter.charCodeAt(0));
  const text = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'))).arrayBuffer();
  const byteOrderMark = '\ufeff';  // without it, Excel does not take the file for UTF-8
  const href = URL.createObjectURL(new Blob([byteOrderMark, text], {type: 'text/csv'}));
  element('a', {href, download: target.dataset.name}).click();
}

document.getElementById('download')?.addEventListener('click', saveCsv);
enhanceTables(document);
