// What the page reads of the hub's API, and the shapes that its modules share.

type Health = "Degraded" | "Missing" | "Unknown" | "Progressing" | "Suspended" | "Healthy";
type Status = "True" | "False" | "Unknown";
type Connection = "Connected" | "Stale" | "Disconnected" | "NeverConnected";
type Counts = Record<Health, number>;
type Labels = Record<string, string>;
type Query = Record<string, string | number | undefined>;
type Child = Node | string | false | null | undefined | Child[];

interface Page<T> { items: T[]; continue?: string }

interface Fleet {
  addons: FleetAddon[];
  counts: Counts;
  stale: number;
  total: number;
  clusters: FleetCluster[];
}
interface FleetAddon { name: string; counts: Counts; warnings?: WarningCount[] }
interface FleetCluster { name: string; labels: Labels; connection: Connection; health: Health; cells: (FleetCell | null)[] }
interface FleetCell { health: Health; reason: string; stale: boolean; warningReasons?: string[] }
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
interface Verdict extends Judged { addon: string; lastKnown?: { health: Health; reason: string }; resources: ResourceVerdict[] }
interface ResourceVerdict extends Judged { group: string; kind: string; namespace: string; name: string; pod?: FailingPod; feedback: Record<string, unknown> }
interface FailingPod { name: string; node?: string; container?: string; image?: string; exitCode?: number }

interface Explanation { addon: string; owner?: string; runbook?: string; counts: Counts; causes: Cause[]; versions: Version[] }
interface Cause { health: Health; reason: string; subject: string; count: number; clusters: string[]; since: string; message: string; links: Link[] }
interface Link { kind: "label" | "image" | "kubernetesVersion"; value: string; failing: number; healthy: number }
interface Version { image: string; counts: Counts }

interface AddonHistory {
  from: string;
  to: string;
  availability: { availableSeconds: number; unavailableSeconds: number; unobservedSeconds: number; share: number | null };
  cut?: boolean;
  incidents: Incident[];
  transitions: Transition[];
  timeline: { start: string; counts: Counts }[];
}
interface Incident { cluster: string; start: string; end: string | null; health: Health; reason: string; message: string }
interface Transition { at: string; cluster: string; health: Health | null; reason: string; message: string }

/** What the address says: a view, what it shows, and its filters. */
interface Route { view: "fleet" | "addons" | "clusters"; name: string; query: Record<string, string> }

interface View {
  element: HTMLElement;
  /** The transitions that concern it, as the event stream's query. */
  events: Query;
  /** Asks the hub and draws. Once `signal` is aborted, it draws nothing. */
  refresh(route: Route, signal: AbortSignal): Promise<void>;
}
