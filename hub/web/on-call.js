// The fleet's alerts, warnings and silences, each folded behind its count.

import { alertLine, ungrouped } from "./alerts.js";
import { getAlerts, getSilences } from "./api.js";
import { draw, h } from "./dom.js";
import { number, plural } from "./format.js";
import { panelLoader } from "./panel.js";
import { addonLink, historyLink, reportLink, versionsLink } from "./route.js";
import { silenceButton } from "./silence-form.js";
import { silenceLine } from "./silences.js";
import { warningLine } from "./warnings.js";

const LINES_SHOWN = 200;

export function onCallPanel() {
  const element = h("section", { class: "on-call answer", "aria-label": "Alerts, warnings and silences" });
  const load = panelLoader(element, (why) => {
    draw(element, h("p", { class: "problem" }, `Alerts and silences cannot be read: ${why}.`));
  });
  return {
    element,
    /**
     * @param {Fleet} fleet
     * @param {AbortSignal} signal
     */
    refresh(fleet, signal) {
      load(signal, async () => {
        const [alerts, silences] = await Promise.all([getAlerts({}, signal), getSilences(signal)]);
        const unexpired = silences.items.filter(({ status }) => status.state !== "Expired");
        return () => {
          draw(element,
            folded("alerts", "firing alert", ungrouped(alerts.items), alertLine),
            folded("warnings", "warning", warningsOf(fleet), addonWarning),
            folded("silences", "silence", unexpired, silenceLine),
            h("p", { class: "line end" }, silenceButton({}), h("a", { href: versionsLink() }, "Versions"), h("a", { href: reportLink() }, "Report"), h("a", { href: historyLink() }, "Incidents")),
          );
        };
      });
    },
  };
}

/** @param {Fleet} fleet */
function warningsOf({ addons }) {
  return addons.flatMap(({ name, warnings = [] }) => warnings.map((warning) => ({ addon: name, ...warning })));
}

/** @param {WarningCount & { addon: string }} warning */
function addonWarning(warning) {
  return warningLine(warning, ["of ", h("a", { href: addonLink(warning.addon) }, warning.addon), ` on ${plural(warning.clusters, "cluster")}`]);
}

/**
 * @template Item
 * @param {string} key
 * @param {string} noun
 * @param {Item[]} items
 * @param {(item: Item) => Child} line
 */
function folded(key, noun, items, line) {
  return h("details", { class: "card", "data-key": key },
    h("summary", { class: items.length > 0 ? "line" : "line quiet" }, plural(items.length, noun)),
    h("div", { class: "stack" },
      items.slice(0, LINES_SHOWN).map(line),
      items.length > LINES_SHOWN && h("p", { class: "quiet" }, `And ${number(items.length - LINES_SHOWN)} more.`),
    ),
  );
}
