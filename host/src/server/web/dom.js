// Describes elements, and changes the page in place until it matches. An element that stays keeps its focus, its
// scroll position and what was typed into it. Nothing is ever parsed as markup, so whatever the host sends stays text.

/**
 * Attributes, but for these: `key` names an element among its siblings, `onclick` and the like are handlers, `value`
 * is a field's, `--name` is a CSS variable, and `unmanaged` leaves the children to another call of `patch`.
 * @typedef {Record<string, any>} Props
 * @typedef {View | string | number | false | null | undefined | Child[]} Child
 */

const SVG = 'http://www.w3.org/2000/svg';
const SVG_TAGS = new Set(['svg', 'path', 'text']);

class View {
  /** @param {string} tag @param {Props} props @param {Child[]} children */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/** What each element was last given. @type {WeakMap<Node, Props>} */
const givenProps = new WeakMap();
/** Each element's children, by their names. @type {WeakMap<Node, Map<string, ChildNode>>} */
const namedChildren = new WeakMap();

/**
 * As in `h('p.faint', {title}, 'text', child)`. A child that is false, null or undefined is left out.
 * @param {string} selector @param {...(Props | Child)} rest @returns {View}
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  return new View(tag, { class: classes.join(' ') || null, ...props }, rest);
}

/** Makes `children` the content of `parent`. @param {Element} parent @param {Child} children */
export function patch(parent, children) {
  const wanted = new Map();
  collect(children, '', wanted);
  const old = namedChildren.get(parent) ?? new Map();
  old.forEach((node, name) => wanted.has(name) || node.remove());

  const nodes = new Map();
  let cursor = parent.firstChild;
  for (const [name, view] of wanted) {
    const node = old.get(name) ?? create(view);
    nodes.set(name, node);
    // To move a node takes its focus away, so the others move around the one that has it.
    if (node === cursor || node.contains(document.activeElement)) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
    update(node, view);
  }
  namedChildren.set(parent, nodes);
}

/**
 * Names each child by its key, or else by its place. A child that is left out keeps its place, so its siblings stay.
 * @param {Child} child @param {string} place @param {Map<string, View | string>} into
 */
function collect(child, place, into) {
  if (Array.isArray(child)) {
    child.forEach((one, index) => collect(one, `${place}.${index}`, into));
  } else if (child instanceof View) {
    const keyed = child.props.key != null && `${child.tag}=${child.props.key}`;
    into.set(keyed && !into.has(keyed) ? keyed : child.tag + place, child);
  } else if (child !== false && child != null) {
    into.set(place, String(child));
  }
}

/** @param {View | string} view @returns {ChildNode} */
function create(view) {
  if (typeof view === 'string') return document.createTextNode(view);
  return SVG_TAGS.has(view.tag) ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {any} node @param {View | string} view */
function update(node, view) {
  if (typeof view === 'string') {
    if (node.data !== view) node.data = view;
    return;
  }
  // The children come first, since a select takes only a value that one of its options has.
  if (!view.props.unmanaged) patch(node, view.children);
  const old = givenProps.get(node) ?? {};
  for (const name of Object.keys({ ...old, ...view.props })) {
    if (old[name] !== view.props[name]) set(node, name, view.props[name]);
  }
  givenProps.set(node, view.props);
}

/** @param {any} element @param {string} name @param {any} value */
function set(element, name, value) {
  if (name === 'key' || name === 'unmanaged') return;
  if (name.startsWith('on')) element[name] = value;
  else if (name.startsWith('--')) element.style.setProperty(name, value ?? '');
  else if (name === 'value') element.value = value ?? '';
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : value);
}
