// Joins xterm.js to a shell in the guest. terminal.go describes the messages.
import { FitAddon } from "./xterm/addon-fit.mjs";
import { Terminal } from "./xterm/xterm.mjs";

// xterm.js makes style elements, and sets some colours as attributes. The content security policy
// takes the first only with this page's nonce, and the second only through the style object.
function allowStyles() {
  const nonce = /** @type {HTMLScriptElement} */ (document.querySelector("script[nonce]")).nonce;
  const create = document.createElement.bind(document);
  /** @param {string} tag */
  const createElement = (tag) => {
    const element = create(tag);
    if (tag === "style") {
      element.nonce = nonce;
    } else if (tag === "span") {
      element.setAttribute = setAttribute;
    }
    return element;
  };
  Object.assign(document, { createElement });
}

/**
 * @this {HTMLElement}
 * @param {string} name
 * @param {string} value
 */
function setAttribute(name, value) {
  if (name === "style") {
    this.style.cssText = value;
  } else {
    Element.prototype.setAttribute.call(this, name, value);
  }
}

/** @param {HTMLElement} box */
function openTerminal(box) {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(box).getPropertyValue("--mono"),
    fontSize: 13,
    screenReaderMode: true,
    theme: { background: "#101316", foreground: "#e6e8ea" },
    // A guest's links lead nowhere.
    linkHandler: { activate() {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(box);
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
  fit.fit();
  new ResizeObserver(() => fit.fit()).observe(box);
  return terminal;
}

/**
 * Resolves, with how it ended, when the shell has.
 * @param {Terminal} terminal
 * @param {DOMStringMap} where
 * @returns {Promise<string>}
 */
function runShell(terminal, where) {
  const socket = new WebSocket(location.origin.replace("http", "ws") + where.shell, ["cairn-shell", where.csrf ?? ""]);
  const size = () => socket.send(JSON.stringify({ rows: terminal.rows, columns: terminal.cols }));
  /** @param {string} text */
  function type(text) {
    const bytes = new TextEncoder().encode(text);
    // A long paste would be over the limit on one message.
    for (let at = 0; at < bytes.length; at += 32768) {
      socket.send(bytes.subarray(at, at + 32768));
    }
  }
  /** @type {{dispose(): void}[]} */
  let listeners = [];
  let ending = "The connection ended.";
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    size();
    listeners = [terminal.onResize(size), terminal.onData(type)];
    terminal.focus();
  };
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") {
      ending = data;
    } else {
      terminal.write(new Uint8Array(data));
    }
  };
  return new Promise((resolve) => {
    socket.onclose = () => {
      listeners.forEach((listener) => listener.dispose());
      resolve(ending);
    };
  });
}

const box = document.getElementById("terminal");
const state = document.getElementById("shell-state");
const button = document.getElementById("open-shell");
if (box && state && button instanceof HTMLButtonElement) {
  allowStyles();
  const advice = state.textContent;
  /** @type {Terminal | undefined} */
  let terminal;
  button.disabled = false;
  button.onclick = async () => {
    terminal ??= openTerminal(box);
    terminal.reset();
    button.disabled = true;
    state.textContent = advice;
    state.textContent = await runShell(terminal, box.dataset);
    button.disabled = false;
  };
}
