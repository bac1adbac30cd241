// What every page does better with JavaScript. None needs it.
import { follow } from "./live.js";

/** @returns {NodeListOf<HTMLDetailsElement>} */
const openQuestions = () => document.querySelectorAll("details.ask[open]");

document.addEventListener("click", (event) => {
  for (const question of openQuestions()) {
    question.open = event.composedPath().includes(question);
  }
});

document.addEventListener("keydown", (event) => {
  for (const question of event.key === "Escape" ? openQuestions() : []) {
    question.open = false;
    question.querySelector("summary")?.focus();
  }
});

// A form that takes a while shows that it has been sent, and is not sent again.
document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.ariaBusy) {
    event.preventDefault();
  } else if (form.method === "post") {
    form.ariaBusy = "true";
  }
});

window.addEventListener("pageshow", () => {
  for (const form of document.forms) {
    form.ariaBusy = null;
  }
});

const main = document.querySelector("main");
const badge = document.getElementById("live");
if (main && badge && "live" in main.dataset) {
  follow(main, badge);
}
