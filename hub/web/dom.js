// Building and updating elements. Strings only ever become text nodes or attribute values.

/**
 * An element. An attribute that is `false` or absent is left out; `--name` sets a CSS variable.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Makes `parent` hold `children`, by changing the nodes that it has. So focus, selected text and
 * a click that is under way outlast a refresh. An element with another `data-key` is replaced.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function draw(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement && alike(old, node)) update(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  for (const surplus of present.slice(wanted.length)) surplus.remove();
}

/** Lets the browser show what was drawn before more work begins. One that paints nothing holds up nothing. */
export function painted() {
  return new Promise((resume) => {
    requestAnimationFrame(() => setTimeout(resume));
    setTimeout(resume, 200);
  });
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} wanted
 */
function alike(old, wanted) {
  return old.tagName === wanted.tagName && old.dataset.key === wanted.dataset.key;
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} wanted
 */
function update(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // What is folded open is the reader's choice.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name !== "style") old.setAttribute(name, value);
    // The Content-Security-Policy forbids setting `style` as an attribute.
    else for (const variable of wanted.style) old.style.setProperty(variable, wanted.style.getPropertyValue(variable));
  }
  draw(old, [...wanted.childNodes]);
}
