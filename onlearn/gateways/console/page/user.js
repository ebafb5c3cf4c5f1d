// The user in whose name samples are tried and taught. The browser's tab keeps one for each model.

import { h } from "./dom.js";
import { field, nameInput } from "./widgets.js";

export function userField(model, title, onchange) {
  const key = `onlearn-user:${model.name}`;
  const input = nameInput({ placeholder: "Everyone", value: sessionStorage.getItem(key) });
  const hint = h("p.hint");
  input.oninput = () => {
    sessionStorage.setItem(key, input.value);
    onchange();
  };
  const update = () => void (hint.textContent = reach(model.about));
  update();
  return { view: [field(title, input), hint], read: () => input.value.trim() || null, update };
}

function reach({ keeps_users_apart, abilities }) {
  if (keeps_users_apart) return "A user's lessons change only that user's answers.";
  if (abilities.includes("personalise")) return "Not private: a user's lessons count most for that user, but can change everyone's answers.";
  return "Not private: this model learns every lesson for everyone. The name only lets you find or forget it later.";
}
