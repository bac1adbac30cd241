// Makes one element like another, keeping the nodes that both have. So focus, typed text and what is open all stay.

/**
 * @param {Element} old
 * @param {Element} next is taken apart
 * @param {Element | null} pinned must not move, so only what follows it is changed
 * @returns {boolean} whether nothing was held back
 */
export function merge(old, next, pinned) {
  const had = [...old.childNodes];
  const wanted = [...next.childNodes];
  const at = had.findIndex((node) => pinned !== null && node.contains(pinned));
  if (at < 0) {
    return mergeNodes(old, had, wanted);
  }
  const holder = /** @type {Element} */ (had[at]);
  const match = pair(had, wanted).indexOf(holder);
  if (match < 0) {
    return false;
  }
  const theirs = /** @type {Element} */ (wanted[match]);
  const above = textOf(had.slice(0, at)) === textOf(wanted.slice(0, match));
  const within = holder === pinned ? holder.textContent === theirs.textContent : merge(holder, theirs, pinned);
  return mergeNodes(old, had.slice(at + 1), wanted.slice(match + 1)) && above && within;
}

/** @param {Node[]} nodes */
const textOf = (nodes) => nodes.map((node) => node.textContent?.trim()).join("");

/**
 * A form is told by where it goes, so that one is never turned into another as it is being filled in.
 * @param {Node} node
 */
function keyOf(node) {
  if (!(node instanceof Element)) {
    return node.nodeName;
  }
  const form = node.matches("details.ask") ? node.querySelector("form") : node;
  return [node.nodeName, node.getAttribute("id"), node.getAttribute("name"), form?.getAttribute("action")].join();
}

/**
 * Gives, for each wanted node, the one that it had of that kind, if any is left.
 * @param {ChildNode[]} had
 * @param {ChildNode[]} wanted
 */
function pair(had, wanted) {
  const byKey = Map.groupBy(had, keyOf);
  return wanted.map((node) => byKey.get(keyOf(node))?.shift());
}

/** @param {Node} node */
function inUse(node) {
  return node instanceof Element && (node.matches(":focus-within, .ask[open]") || node.querySelector(".ask[open]") !== null);
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} had the last of its children
 * @param {ChildNode[]} wanted
 */
function mergeNodes(parent, had, wanted) {
  const kept = pair(had, wanted);
  const staying = new Set(kept);
  let whole = true;
  /** @type {Node | null} */
  let following = null;
  for (const node of had.filter((node) => !staying.has(node))) {
    if (inUse(node)) {
      whole = false;
    } else {
      node.remove();
    }
  }
  for (let i = wanted.length - 1; i >= 0; i--) {
    const node = kept[i] ?? wanted[i];
    if (node instanceof Element && node !== wanted[i]) {
      whole = update(node, /** @type {Element} */ (wanted[i])) && whole;
    } else if (node.nodeValue !== wanted[i].nodeValue) {
      node.nodeValue = wanted[i].nodeValue;
    }
    // Moving a node would take its focus away, so the others go round one that is in use.
    const placed = node.parentNode === parent && (inUse(node) || !following || precedes(node, following));
    if (!placed) {
      parent.insertBefore(node, following);
    }
    following = node;
  }
  return whole;
}

/**
 * @param {Node} node
 * @param {Node} other
 */
const precedes = (node, other) => (node.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING) !== 0;

/**
 * @param {Element} old
 * @param {Element} next
 */
function update(old, next) {
  // A question that is open must go on meaning what it meant.
  if (old.matches(".ask[open]")) {
    return true;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      old.removeAttribute(name);
    } else {
      old.setAttribute(name, value);
    }
  }
  return merge(old, next, null);
}
