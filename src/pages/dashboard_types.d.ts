// The types of the dashboard's scripts, for tsc alone: this file is not embedded.
// Profile and its parts are what the dashboard reads of the json page (docs/json.md).

interface Profile {
  schema: number;
  pid: number;
  time: string;
  enabled: boolean;
  uptime_ns: number;
  window_ns: number;
  unaccounted_ns: number;
  probe_ns: number;
  clock: { source: string; reason: string; section_cost_ns: number };
  warnings: string[];
  sections: Section[];
  paths: Path[];
  threads: Thread[];
  active: ActiveThread[];
  slow: SlowCall[];
}

interface Figures {
  calls: number;
  timed: number;
  total_ns: number;
  self_ns: number;
  min_ns: number;
  mean_ns: number;
  p50_ns: number;
  p90_ns: number;
  p99_ns: number;
  p999_ns: number;
  max_ns: number;
  off_cpu_ns: number | null;
  estimated: boolean;
  too_short: boolean;
}

interface Section extends Figures {
  name: string;
  kind: 'section' | 'span';
  buckets: [lowest_ns: number, count: number][];
}

interface Path extends Figures {
  path: string[];
}

interface Thread {
  name: string;
  pid: number;
  tid: number;
  alive: boolean;
  calls: number;
  busy_ns: number;
  unaccounted_ns: number;
  busiest: string | null;
  earlier_threads: number;
}

interface ActiveThread {
  thread: string;
  pid: number;
  tid: number;
  depth: number;
  sections: { name: string; age_ns: number | null }[];
}

interface Timing {
  name: string;
  duration_ns: number;
  usual_ns: number;
  off_cpu_ns: number | null;
}

interface InnerCall extends Timing {
  depth: number;
  start_ns: number;
  culprit: boolean;
}

interface SlowCall extends Timing {
  path: string[];
  kind: 'section' | 'span';
  time: string;
  age_ns: number;
  thread: string;
  pid: number;
  tid: number;
  self_ns: number;
  note: string | null;
  calls: InnerCall[];
  omitted_calls: number;
  omitted_ns: number;
}

type Content = Node | string | null | false;

/** A column sorts by `value`. Null is no figure: it shows as a blank and sorts lowest. */
interface Column<Row> {
  title: string;
  value: (row: Row) => number | string | null;
  /** Shows a figure. A column without it holds text. */
  format?: (value: number) => string;
  /** Dresses the cell's plain content. */
  dress?: (row: Row, plain: Content[]) => Content;
}

interface Table<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** What to say when there are no rows. */
  empty: string;
  footer?: HTMLElement[];
  isChosen?: (row: Row) => boolean;
  choose?: (row: Row) => void;
}

type TableId = 'sections' | 'slow' | 'active' | 'threads';

/** A box of the flame graph. */
interface Frame {
  name: string;
  /** The names from the outermost in, as JSON. */
  key: string;
  /** The sum of the self times in its subtree. */
  ns: number;
  figures?: Path;
  parent?: Frame;
  children: Frame[];
}
