// The JSON that the Rust modules one folder up send and take.

type Keys = [name: string, value: string][];
type Series = (number | null)[];
type Order = "notable" | keyof Totals;
type CommandName = "reset" | "hold_open" | "hold_closed" | "release";

interface Totals {
  passed: number;
  refused: number;
  failed: number;
  response_us: number | null;
  in_flight: number;
}
interface ResourceRow {
  resource: string;
  totals: Totals;
  trend: [passed: number[], refused: number[]];
}
interface TrafficQuery {
  search: string;
  order: Order;
  resource: string | null;
}
interface Traffic {
  unix_ms: number;
  in_flight: number;
  chart: { passed: number[]; refused: number[]; failed: number[]; response_us: Series; in_flight: number };
  resources: number;
  matches: number;
  rows: ResourceRow[];
}

interface Breaker {
  state: "closed" | "open" | "half-open";
  is_held: boolean;
}

/** One state of one rule, which a command can act on. */
interface Target {
  rule: string;
  words: string;
  keys: Keys;
}

interface Alerts {
  breakers: (Target & { breaker: Breaker })[];
  open_breakers: number;
  resource_overflow: number;
  origin_overflow: number;
  key_overflow: number;
  fleet: string | null;
  doubtful_rules: number;
}

interface Hitter {
  rule: string;
  keys: Keys;
  count: number;
}
interface RuleQuery {
  search: string;
  rule: string | null;
  only_doubtful: boolean;
  page: number;
}
interface RuleRow {
  rule: string;
  words: string;
  is_shadow: boolean;
  judged: number;
  refused: number;
  delayed: number;
  missing_keys: number;
  doubt: string | null;
  breaker: Breaker | null;
  most_refused: Hitter[];
  most_used: Hitter[];
}
interface RuleList {
  rules: number;
  matches: number;
  page: number;
  pages: number;
  rows: RuleRow[];
}

interface RefreshQuery {
  traffic?: TrafficQuery;
  rules?: RuleQuery;
}
interface Refresh {
  takes_commands: boolean;
  alerts: Alerts;
  traffic: Traffic | null;
  most_refused: Hitter[] | null;
  rules: RuleList | null;
}

type Verdict =
  | { answer: "passes" | "skipped" }
  | { answer: "waits"; wait_ms: number }
  | { answer: "refused"; reason: string; retry_ms: number | null };
interface Question {
  keys: Keys;
  inbound: boolean | null;
}
interface Quota {
  limit: number;
  remaining: number;
  more_ms: number | null;
  can_reset: boolean;
}
interface Finding extends Target {
  is_shadow: boolean;
  absent_keys: string[];
  verdict: Verdict;
  quota: Quota | null;
  breaker: Breaker | null;
}
interface Explained {
  resource: string;
  is_inbound: boolean;
  verdict: Verdict;
  notes: string[];
  rows: Finding[];
  key_names: string[];
}

interface Source {
  text: string;
  version: string;
  file: string | null;
}
interface Side {
  words: string;
  lines: string[];
}
interface Change {
  rule: string;
  before: Side | null;
  after: Side | null;
  keeps_counts: boolean;
}
interface Changes {
  changes: Change[];
  count: number;
  is_reordered: boolean;
  warnings: string[];
}

/** Each call's body and answer. */
interface Calls {
  refresh: [RefreshQuery, Refresh];
  example: [{ rule: string; keys: Keys }, Keys];
  explain: [Question, Explained];
  command: [Target & { command: CommandName }, null];
  source: [null, Source];
  preview: [string, Changes];
  apply: [string, Source];
}
