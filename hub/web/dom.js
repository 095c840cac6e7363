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
 * Makes `parent` hold `children`, by changing the nodes that it has. So focus and selected text
 * outlast a refresh. A node never comes to stand for another `data-key`, nor a link for another target.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function draw(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const key = keyOf(node);
    if (!spare.get(key)?.push(node)) spare.set(key, [node]);
  }
  const focused = document.activeElement;
  const drawn = nodes(children).map((wanted) => {
    const old = spare.get(keyOf(wanted))?.shift();
    if (old instanceof HTMLElement && wanted instanceof HTMLElement) update(old, wanted);
    else if (old && old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return old ?? wanted;
  });
  for (const surplus of [...spare.values()].flat()) surplus.remove();
  // Moving it would cancel a click that is under way, so the others move around it.
  const pressed = parent.querySelector(":scope > :is(:hover, :active)");
  let next = parent.firstChild;
  for (const node of drawn) {
    if (node === next || node === pressed) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  // A node that is moved loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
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

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? node.getAttribute("href") ?? ""}` : "";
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
