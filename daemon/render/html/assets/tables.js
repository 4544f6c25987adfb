// Sorts tables by their exact figures, and folds long ones.
'use strict';

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function sortBy(table, heading) {
  const isNumber = heading.classList.contains('n');
  const before = heading.getAttribute('aria-sort');
  const descending = before ? before === 'ascending' : isNumber;
  const names = new Intl.Collator('en', {numeric: true});
  const compare = (a, b) => {
    const difference = Number(a.dataset.exact) - Number(b.dataset.exact);
    return Number.isNaN(difference) ? names.compare(a.textContent, b.textContent) : difference;
  };
  const [body] = table.tBodies;
  const cellOf = (row) => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((a, b) => compare(cellOf(a), cellOf(b)) * (descending ? -1 : 1)));
  table.querySelectorAll('th').forEach((other) => other.removeAttribute('aria-sort'));
  heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
}

for (const heading of document.querySelectorAll('.sortable th:not(:empty)')) {
  heading.dataset.printed = heading.textContent;  // a heading with a button is not repeated on each sheet
  heading.replaceChildren(element('button', {onclick: () => sortBy(heading.closest('table'), heading)}, heading.textContent));
}

// On a phone each row of a bill is a card, in which a cell has its heading beside it.
for (const table of document.querySelectorAll('.bill table')) {
  const labels = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  table.querySelectorAll('td').forEach((cell) => { cell.dataset.label = labels[cell.cellIndex]; });
}

function fold(list, before, label) {
  list.classList.add('folded');
  const unfold = (event) => {
    list.classList.remove('folded');
    event.target.remove();
  };
  before.after(element('button', {className: 'more', onclick: unfold}, label));
}

for (const table of document.querySelectorAll('main > section:not(.bill) > .table table')) {
  const rows = table.tBodies[0].rows.length;
  if (rows > 24) {
    fold(table, table.parentElement, `Show all ${rows.toLocaleString('en')} rows`);
  }
}
