// @ts-check
// A sortable table. It draws a page of rows at a time, so thousands of them cost little.
'use strict';

const PAGE_ROWS = 100;
const rowLimits = {sections: PAGE_ROWS, slow: PAGE_ROWS, active: PAGE_ROWS, threads: PAGE_ROWS};

/** view[id] holds the order: a column's title, after "-" for descending.
 * @template Row @param {TableId} id @param {Table<Row>} table */
function drawTable(id, table) {
  const {columns, isChosen, choose} = table;
  if (!table.rows.length) return patch(byId(id), empty(table.empty));

  const rows = sortedRows(table, view[id]), hidden = rows.length - rowLimits[id];
  const body = rows.slice(0, rowLimits[id]).map(row => el('tr',
    isChosen && choose ? {'aria-selected': `${isChosen(row)}`, click: () => choose(row)} : {},
    ...columns.map(column => cell(column, row))));
  const showMore = () => { rowLimits[id] *= 2; draw(); };
  patch(byId(id),
    el('table', {role: choose ? 'grid' : null},
      el('thead', {}, el('tr', {}, ...columns.map(column => heading(id, column)))),
      el('tbody', {}, ...body),
      el('tfoot', {}, ...table.footer ?? [])),
    hidden > 0 && el('button.more', {click: showMore}, `Show more (${hidden} left)`));
}

/** @template Row @param {Table<Row>} table @param {string} order */
function sortedRows({columns, rows}, order) {
  const column = columns.find(({title}) => title == order.replace(/^-/, ''));
  if (!column) return rows;
  const sign = order[0] == '-' ? -1 : 1;
  return [...rows].sort((a, b) => {
    const x = column.value(a) ?? -1, y = column.value(b) ?? -1;
    return x < y ? -sign : x > y ? sign : 0;
  });
}

/** @template Row @param {TableId} id @param {Column<Row>} column */
function heading(id, {title, format}) {
  const down = '-' + title, [first, second] = format ? [down, title] : [title, down];
  const direction = view[id] == title ? 'ascending' : view[id] == down && 'descending';
  const click = () => change({[id]: view[id] == first ? second : first});
  return el(format ? 'th' : 'th.text', {'aria-sort': direction}, el('button', {click}, title));
}

/** @template Row @param {Column<Row>} column @param {Row} row */
function cell({value, format, dress}, row) {
  const shown = value(row);
  const plain = shown == null ? [] : format ? quantity(format(+shown)) : [label(`${shown}`)];
  return el(format ? 'td' : 'td.text', {}, ...dress ? [dress(row, plain)] : plain);
}

/** Moves the choice in a table with the arrow keys.
 * @param {KeyboardEvent} event */
function stepRow(event) {
  const step = {ArrowUp: -1, ArrowDown: 1}[event.key];
  if (!step) return;
  event.preventDefault();
  const rows = [.../** @type {Element} */ (event.currentTarget).querySelectorAll('tr')]
    .filter(row => row.onclick);
  const next = rows[rows.findIndex(row => row.matches('[aria-selected=true]')) + step];
  next?.click();
  next?.scrollIntoView({block: 'nearest'});
}
