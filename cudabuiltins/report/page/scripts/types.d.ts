// The page's data. `html.py` writes it, and `model/scenes.py` says what the fields of a scene mean.

type Line = [file: string, line: number];
type Piece = [start: number, size: number, thread: number, count: number];
type State = "unwritten" | "flight" | "landed" | "visible";

interface Row { name: string; start: number; size: number; stage: number | null }
interface Ordering { step: number; threads: number; is_all: boolean; what: string; warp: number; place: number }
interface Groups { kind: string; first: number; last: number; committed: number; complete: number; has_uncommitted: boolean }
interface Mbarrier { name: string; offset: number; phase: number; pending: number; expected: number; bytes: number }
interface Step { warp: number; place: number; kind: string; what: string; skipped: number; groups: Groups[]; mbarriers: Mbarrier[] }
interface Moment { step: number; earlier: number | null; later: number | null; offset: number | null }

interface Access {
  step: number;
  warp: number;
  place: number;
  pattern: number;
  verb: string;
  writes: boolean;
  is_asynchronous: boolean;
  is_left_out: boolean;
  orderings: Ordering[];
}

interface Scene {
  title: string;
  threads: number;
  lanes: number[];
  has_all_warps: boolean;
  rows: Row[];
  places: Line[][];
  patterns: Piece[][];
  accesses: Access[];
  steps: Step[];
  moments: Moment[];
  is_cut: boolean;
}

interface Finding {
  rule: string;
  severity: string;
  message: string;
  help: string;
  file: string;
  line: number;
  places: [file: string, line: number, message: string][];
  showing: { scene: number; moment: number } | null;
}

interface Run {
  verdict: string;
  facts: string[];
  gaps: string[];
  findings: Finding[];
  scenes: Scene[];
  listings: Record<string, Record<number, string>>;
}

/** What the reader has chosen to look at. */
interface View {
  scene: Scene;
  step: number;
  finding: Finding | null;
  moment: Moment | null;
  offset: number | null;
  /** A finding's place, which the source shows until the next step. */
  line: Line | null;
}
