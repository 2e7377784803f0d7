// Makes elements. All text goes in as text, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * A message, with what it has between backticks as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
}

/**
 * A table with no rows stays empty.
 * @param {string} id
 * @param {string[]} heads
 * @param {(string | number)[][]} rows
 */
export function fillTable(id, heads, rows) {
  const head = element("tr", "", ...heads.map((each) => element("th", "", each)));
  const body = rows.map((row) => element("tr", "", ...row.map((each) => element("td", "", String(each)))));
  byId(id).replaceChildren(...(rows.length ? [head, ...body] : []));
}
