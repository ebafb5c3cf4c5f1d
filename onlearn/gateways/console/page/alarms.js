// The daemon's alarms, as notices.

import { h } from "./dom.js";
import { inPlainWords, moment } from "./format.js";

const TITLES = {
  drift_detected: "Drift detected",
  rare_label_lost: "A rare label is being missed",
  label_rate_changed: "A rare label's rate has changed",
  inputs_changed: "The fields have changed",
  labels_stopped: "Labels have stopped",
  undertrained: "Too little has been taught",
  rules_outdated: "A mail filter keeps older rules",
  predictions_shifted: "Predictions have shifted",
  disk_nearly_full: "The disk is nearly full",
};

export const alarmTitle = ({ alarm }) => TITLES[alarm] ?? alarm;

export const alarmNotice = (alarm, ...actions) =>
  h("div.notice.warning",
    h("div",
      h("strong", alarmTitle(alarm), alarm.model != null && [" in ", h("bdi", alarm.model)]),
      h("small", moment(alarm.time)),
      h("p", inPlainWords(alarm.message), alarm.detail),
    ),
    h("div.row", actions),
  );
