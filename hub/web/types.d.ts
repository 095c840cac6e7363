// What the page reads of the hub's API, and the shapes that its modules share.

type Health = "Degraded" | "Missing" | "Unknown" | "Progressing" | "Suspended" | "Healthy";
type Status = "True" | "False" | "Unknown";
type Connection = "Connected" | "Stale" | "Disconnected" | "NeverConnected";
type Counts = Record<Health, number>;
type Labels = Record<string, string>;
type Query = Record<string, string | number | undefined>;
type Filters = Record<string, string | undefined>;
type Resolution = "recovered" | "removed" | "suspended" | "silenced" | "blocked" | "superseded";
type Child = Node | string | false | null | undefined | Child[];

interface Page<T> { items: T[]; continue?: string }
interface ErrorBody { error?: { code?: number; reason?: string; message?: string } }
interface Caller { name: string; role: string }
interface Tally { counts: Counts; staleCounts?: Counts }
interface Muting { blockedBy?: string[]; silencedBy?: string[] }
interface Owned { owner?: string | null; runbook?: string | null }

interface Fleet extends Tally {
  addons: FleetAddon[];
  now: string;
  stale: number;
  awaited: number;
  total: number;
  clusters: FleetCluster[];
}
interface FleetAddon extends Tally { name: string; warnings?: WarningCount[] }
interface FleetCluster { name: string; labels: Labels; connection: Connection; awaited?: boolean; health: Health; cells: (FleetCell | null)[] }
interface FleetCell extends Muting { health: Health; reason: string; stale: boolean; warningReasons?: string[] }
interface Warning { reason: string; message: string }
interface WarningCount extends Warning { clusters: number }

interface ClusterView {
  metadata: { name: string; labels?: Labels };
  status: {
    connection: Connection;
    since: string;
    message: string;
    health: Health;
    agentVersion: string;
    kubernetesVersion: string;
    certificateExpires?: string;
  };
}

interface Condition { type: string; status: Status; message?: string }
interface Judged { health: Health; reason: string; message: string; since?: string; stale: boolean; conditions: Condition[]; warnings?: Warning[] }
interface Verdict extends Judged, Muting { addon: string; lastKnown?: { health: Health; reason: string }; resources: ResourceVerdict[] }
interface ResourceVerdict extends Judged { group: string; kind: string; namespace: string; name: string; pod?: FailingPod; feedback: Record<string, unknown> }
interface FailingPod { name: string; node?: string; container?: string; image?: string; exitCode?: number }

interface Explanation extends Owned { addon: string; lingeringAlerts?: Notice[]; causes: Cause[]; versions: Version[] }
interface Cause extends Muting { health: Health; stale: number; reason: string; subject: string; count: number; clusters: string[]; since: string; message: string; links: Link[]; upgrade?: Upgrade }
interface Upgrade { from: string; to: string; count: number; at: string }
interface Link { kind: "label" | "image" | "kubernetesVersion"; value: string; failing: number; healthy: number }
interface Version extends Tally { image: string }

interface VersionView extends Tally { addon: string; image: string; value?: string; count: number; clusters: string[]; since: string }
interface ImageChange { at: string; addon: string; cluster: string; from: string | null; to: string }

interface FleetReport { from: string; to: string; askedFrom: string; askedTo: string; by: string | null; items: ReportRow[] }
interface ReportRow {
  addon: string;
  value?: string;
  clusters: number;
  share: number | null;
  ownShare: number | null;
  unavailableSeconds: number;
  silencedSeconds: number;
  blockedSeconds: number;
  unobservedSeconds: number;
  incidents: number;
  meanSecondsToRecover: number | null;
}

interface FleetExplanation { items: Problem[]; lingeringAlerts: Notice[] }
interface Problem extends Owned, Muting {
  addon: string | null;
  severity: string;
  health: Health;
  count: number;
  blocked: number;
  silenced: number;
  since: string;
  causes: Cause[];
  moreCauses: number;
  blocks: AddonSpread[];
  guess: boolean;
  followers: AddonSpread[];
  follows: string | null;
}
interface AddonSpread { addon: string; count: number }

interface Notice {
  id: string;
  update?: number;
  addon: string | null;
  severity: string;
  health: Health;
  summary: string;
  grouped?: boolean;
  startsAt: string;
  endsAt: string | null;
  resolution: Resolution | null;
}
interface Silence {
  metadata: { name: string };
  spec: { addons?: string[]; clusters?: Selector; schedule?: string; comment?: string };
  status: { source: "api" | "crd"; createdBy: string; state: "Active" | "Pending" | "Expired"; startsAt: string | null; endsAt: string | null };
}
interface Selector { matchLabels?: Labels; matchExpressions?: { key: string; operator: string; values?: string[] }[] }
interface SilenceRequest { addons: string[]; cluster: string | undefined; selector: string; for: string; comment: string }

interface AddonHistory {
  from: string;
  to: string;
  availability: { availableSeconds: number; unavailableSeconds: number; unobservedSeconds: number; share: number | null };
  cut?: boolean;
  incidents: Incident[];
  transitions: Transition[];
  imageChanges: ImageChange[];
  timeline: { start: string; counts: Counts }[];
}
interface Period { start: string; end: string | null }
interface Incident extends Period { cluster: string; resolution: Resolution | null; health: Health; reason: string; message: string; images?: string[]; causes: IncidentCause[] }
interface IncidentCause { health: Health; reason: string; subject: string; start: string; seconds: number }
interface FleetHistory { incidents: FleetIncident[]; addons: { addon: string; incidents: Incident[] }[]; transitions: Transition[]; imageChanges: ImageChange[]; truncated: boolean; cut: boolean }
interface FleetIncident extends Period {
  id: number;
  resolution: Resolution | null;
  root: string;
  guess: boolean;
  count: number;
  clusters: string[];
  addons: IncidentAddon[];
  alerts: (Notice & { at: string })[];
  silences: { name: string; comment: string; createdBy: string; since: string }[];
}
interface IncidentAddon extends Period { addon: string; count: number; failing: number; health: Health; reason: string; subject: string; message: string; images?: string[] }
interface Transition { at: string; addon: string; cluster: string; health: Health | null; reason: string; message: string; images?: string[] }

/** What the address says: a view, what it shows, and its filters. */
interface Route { view: "fleet" | "addons" | "clusters" | "history" | "versions" | "report"; name: string; query: Record<string, string> }

interface View {
  element: HTMLElement;
  /** The transitions that concern it, as the event stream's query. */
  events: Query;
  /** Gives what brings back the present place, after Back. */
  bookmark?(): () => void;
  /** Asks the hub and draws. Once `signal` is aborted, it draws nothing. */
  refresh(route: Route, signal: AbortSignal): Promise<void>;
}
