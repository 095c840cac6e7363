// A cluster's view: each addon, down to its resources, their feedback and the failing pod.

import { lingeringAlert } from "./alerts.js";
import { getCluster, getProblems, getRow, getVerdicts, unlessAbsent } from "./api.js";
import { mutingNotes } from "./causes.js";
import { draw, h } from "./dom.js";
import { clock, lasted, plural } from "./format.js";
import { labelPairs } from "./grid-rows.js";
import { CONNECTIONS, badge, tone, worstFirst } from "./health.js";
import { absence, historyPanel } from "./history.js";
import { panelLoader } from "./panel.js";
import { drawSteadily, keepingPointedChild } from "./pointer.js";
import { addonLink, clusterLink, fleetLink } from "./route.js";
import { silenceButton } from "./silence-form.js";
import { warningLine } from "./warnings.js";

const RESOURCES_SHOWN = 200;

/**
 * @param {string} cluster
 * @returns {View}
 */
export function clusterView(cluster) {
  const head = h("section", { class: "stack" });
  const chosen = h("section", { class: "stack" });
  const past = historyPanel();
  const others = h("section", { class: "stack" });
  const alerts = h("section", { class: "stack" });
  const loadAlerts = panelLoader(alerts, (why) => {
    draw(alerts, h("p", { class: "problem" }, `Its alerts cannot be read: ${why}.`));
  });

  /**
   * @param {ClusterView} view
   * @param {Verdict[]} verdicts
   * @param {boolean} awaited
   * @param {string | undefined} addon the one to open
   */
  function show(view, verdicts, awaited, addon) {
    const picked = verdicts.find((verdict) => verdict.addon === addon);
    const rest = verdicts.filter((verdict) => verdict !== picked).sort((a, b) => worstFirst(a, b) || Number("blockedBy" in a) - Number("blockedBy" in b));
    const isOpen = (/** @type {Verdict} */ { health, blockedBy }) => !picked && !blockedBy && ["Degraded", "Missing"].includes(health);
    draw(head, facts(view, verdicts.some(({ stale }) => stale), awaited));
    draw(chosen, picked ? addonCard(cluster, picked, true) : addon && h("p", { class: "card quiet" }, `${addon} does not apply to this cluster now.`));
    draw(others, keepingPointedChild(others, [
      h("div", { class: "line" }, h("h2", {}, picked ? "Other addons" : "Addons"), silenceButton({ cluster })),
      ...rest.map((verdict) => addonCard(cluster, verdict, isOpen(verdict))),
      ...(rest.length === 0 ? [h("p", { class: "card quiet" }, `No ${picked ? "other " : ""}addon applies to this cluster.`)] : []),
    ]));
  }

  function showAbsence() {
    draw(head, absence("cluster", cluster));
    for (const section of [alerts, chosen, others]) draw(section);
  }

  return {
    element: h("div", { class: "detail answer" }, head, alerts, chosen, others, past.element),
    events: { cluster },
    async refresh({ query }, signal) {
      const answers = await Promise.all([getCluster(cluster, signal), getVerdicts(cluster, signal), getRow(cluster, undefined, signal)]).catch(unlessAbsent);
      await drawSteadily(signal, () => {
        if (answers) show(answers[0], answers[1].items, answers[2]?.awaited ?? false, query.addon);
        else showAbsence();
        // An addon's timeline belongs under that addon.
        const before = query.addon ? chosen : others;
        if (before.nextSibling !== past.element) before.after(past.element);
      });
      const range = { since: query.since ?? (answers ? "1h" : "30d"), link: (/** @type {string} */ since) => clusterLink(cluster, { ...query, since }) };
      if (query.addon) past.showAddon(query.addon, cluster, range, signal);
      else past.showCluster(cluster, range, signal);
      if (!answers) return;
      loadAlerts(signal, async () => {
        const { lingeringAlerts } = await getProblems({ cluster }, signal);
        return () => {
          draw(alerts, lingeringAlerts.map(lingeringAlert));
        };
      });
    },
  };
}

/**
 * @param {ClusterView} view
 * @param {boolean} stale
 * @param {boolean} awaited
 */
function facts({ metadata, status }, stale, awaited) {
  const heard = status.connection === "Connected";
  const connection = [CONNECTIONS[status.connection], " ", lasted(status.since)];
  return [
    h("div", { class: "headline" },
      h("span", { class: "emblem marked", role: "img", "aria-label": status.health, ...tone(status.health, status.health === "Healthy" && (stale || !heard), awaited) }),
      h("div", {},
        h("h1", {}, metadata.name),
        h("p", { class: "quiet" },
          `${status.health}${stale && status.health !== "Unknown" ? ", stale" : ""} · `, connection,
          status.kubernetesVersion && ` · Kubernetes ${status.kubernetesVersion}`,
          status.agentVersion && ` · agent ${status.agentVersion}`,
          status.certificateExpires && ` · certificate until ${clock(status.certificateExpires)}`,
        ),
      ),
      h("p", { class: "tags end" }, labelPairs(metadata.labels ?? {}).map((selector) => h("a", { class: "tag", href: fleetLink({ selector }) }, selector))),
    ),
    !heard && h("p", { class: "card unheard-notice" }, h("strong", {}, `${awaited ? "The hub was away, and is waiting for this agent" : "This cluster is not heard"}, so nothing below is current. `), status.message),
  ];
}

/**
 * @param {string} cluster
 * @param {Verdict} verdict
 * @param {boolean} open
 */
function addonCard(cluster, verdict, open) {
  const { addon, resources, lastKnown } = verdict;
  const shown = resources.toSorted(worstFirst).slice(0, RESOURCES_SHOWN);
  return h("details", { class: "card addon", open, "data-key": addon },
    summary(verdict, [h("h3", {}, addon), mutingNotes(verdict)], h("span", { class: "ladder" }, verdict.conditions.map((condition) => rung(condition, verdict.stale)))),
    h("div", { class: "stack" },
      verdict.message !== shown[0]?.message && h("p", { class: "message" }, verdict.message),
      lastKnown && h("p", {}, "Last known: ", badge(lastKnown.health, true), ` ${lastKnown.health === "Healthy" ? "" : lastKnown.reason}`),
      verdict.warnings?.map((warning) => warningLine(warning)),
      shown.map((resource) => resourceCard(resource, resource === shown[0] || resources.length <= 3)),
      resources.length > shown.length && h("p", { class: "quiet" }, `And ${plural(resources.length - shown.length, "more resource")}, none worse than these.`),
      h("p", { class: "tags" },
        h("a", { href: addonLink(addon) }, `${addon} across the fleet`),
        h("a", { href: clusterLink(cluster, { addon }) }, "Its timeline here"),
      ),
    ),
  );
}

/**
 * @param {Judged} judged
 * @param {Child} name
 * @param {Child} extra
 */
function summary({ health, stale, reason, since, warnings }, name, extra) {
  return h("summary", { class: "line" },
    name,
    badge(health, stale),
    health !== "Healthy" && h("span", { class: "reason", ...tone(health) }, reason),
    warnings?.map((warning) => h("span", { class: "warning marked", title: warning.message }, warning.reason)),
    h("span", { class: "quiet end" }, since && lasted(since)),
    extra,
  );
}

/**
 * @param {Condition} condition
 * @param {boolean} stale
 */
function rung({ type, status, message }, stale) {
  /** @type {Record<Status, Health>} */
  const looks = { True: "Healthy", False: "Degraded", Unknown: "Unknown" };
  const title = [`${type} is ${status}`, message].filter(Boolean).join(": ");
  return h("span", { class: "marked", role: "img", title, "aria-label": title, ...tone(looks[status], stale) }, type);
}

/**
 * @param {ResourceVerdict} resource
 * @param {boolean} open
 */
function resourceCard(resource, open) {
  const { group, kind, namespace, name, pod, feedback } = resource;
  const path = namespace ? `${namespace}/${name}` : name;
  return h("details", { class: "resource", open, "data-key": `${group}/${kind}/${path}` },
    summary(resource, h("span", {}, h("span", { class: "quiet" }, `${kind} `), h("b", {}, path)), null),
    h("div", { class: "stack" },
      resource.message && h("p", { class: "message" }, resource.message),
      resource.warnings?.map((warning) => warningLine(warning)),
      pod && values("pod", { "Failing pod": pod.name, Node: pod.node, Container: pod.container, Image: pod.image, "Exit code": pod.exitCode }),
      values("feedback", feedback),
    ),
  );
}

/**
 * @param {string} kind
 * @param {Record<string, unknown>} named
 */
function values(kind, named) {
  const present = Object.entries(named).filter(([, value]) => value !== undefined);
  return h("dl", { class: `values ${kind}` },
    present.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", { class: value === null && "quiet" }, asText(value)))),
  );
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function asText(value) {
  if (Array.isArray(value) && value.length > 0) return value.map(asText).join(", ");
  if (value === null) return "absent";
  return typeof value === "string" ? value : JSON.stringify(value);
}
