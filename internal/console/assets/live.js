// Keeps a page up to date: the server says when, and the page is fetched again and merged in.
import { merge } from "./merge.js";

/** The least time between two loads, in milliseconds. */
const pause = 500;

/**
 * @param {HTMLElement} main
 * @param {HTMLElement} badge says whether the page is keeping up
 */
export function follow(main, badge) {
  /** @type {EventSource | undefined} */
  let stream;
  /** @type {Element | null} the item whose control is under the pointer */
  let pointed = null;
  let wanted = false;
  let loading = false;
  let heldBack = false;

  /** @param {string} state */
  function show(state) {
    badge.textContent = badge.dataset.state = state;
  }

  async function load() {
    const response = await fetch(location.href, { redirect: "manual" });
    if (response.type === "opaqueredirect") {
      // The sign-in has ended, and loading the page leads to the next.
      return location.reload();
    }
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    const content = next.querySelector("main");
    if (!response.ok || !content) {
      return show("Out of date");
    }
    // A page that has sent a form is on its way out, and text that is selected is about to be copied.
    const occupied = main.querySelector("[aria-busy]") !== null || getSelection()?.isCollapsed === false;
    heldBack = occupied || !merge(main, content, pointed?.isConnected ? pointed : null);
    document.title = next.title;
    show(heldBack ? "Paused" : "Live");
  }

  async function refresh() {
    wanted = true;
    if (loading) {
      return;
    }
    for (loading = true; wanted; ) {
      wanted = false;
      await load().catch(() => show("Offline"));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    loading = false;
  }

  // A browser opens only six connections to one host, so a tab that is hidden gives up its own.
  function listen() {
    stream?.close();
    if (document.hidden) {
      return;
    }
    stream = new EventSource("/console/live");
    stream.onmessage = refresh;
    stream.onerror = () => {
      show("Offline");
      if (stream?.readyState === EventSource.CLOSED) {
        void refresh();
        setTimeout(listen, 10 * pause);
      }
    };
  }

  /** @param {EventTarget | null} target */
  function point(target) {
    const control = target instanceof Element ? target.closest("main :is(a, button, summary, input, select)") : null;
    pointed = control?.closest("main [id]") ?? control;
    if (heldBack && !pointed) {
      heldBack = false;
      void refresh();
    }
  }

  document.addEventListener("pointerover", (event) => point(event.pointerType === "touch" ? null : event.target));
  document.documentElement.addEventListener("pointerleave", () => point(null));
  document.addEventListener("visibilitychange", listen);
  listen();
}
