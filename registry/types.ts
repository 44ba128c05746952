// A session as the registry lists it: its record, and the state derived from the record and its process.

import type { OutcomeKind } from "../episode/event-traits";
import type { LogEvent } from "../episode/log-event";
import type { SessionRecord } from "../store/record";

/** `suspended` includes an omp whose event loop is blocked. `unreachable` is a live process with no socket file. */
export type ProcessState = "running" | "suspended" | "unreachable" | "gone";

/** `stopped`: omp is gone with the work unfinished. `ended`: omp is gone, and only the history is left. */
export type ListedState = "working" | "idle" | "waiting" | "stopped" | "ended";

export interface CutOff {
	kind: "cut-off";
	at: number;
	/** Whether `at` is only when omp was last known to run, so that it may have ended much later. */
	isTimeUnknown: boolean;
	/** The shell command that continues the session, or starts a new one if `isSaved` is false. */
	text: string;
	/** Whether omp saved the conversation. */
	isSaved: boolean;
}

interface LoggedOutcome {
	kind: Exclude<OutcomeKind, "cut-off">;
	at: number;
	text: string;
	/** The event that `text` describes, so that a client can format it in its own time zone. */
	decision: LogEvent;
}

export type OutcomeView = CutOff | LoggedOutcome;

export type SessionGroup = "needsYou" | "waiting" | "working" | "done" | "inactive";

/**
 * `stopped`: the user pressed Stop with the work unfinished. `dismissed`: the user acknowledged a failure.
 * `closed`: omp has ended, with no outcome left to show.
 */
export type StatusLabel =
	| OutcomeKind
	| "suspended"
	| "stalled"
	| "held-up"
	| "waiting"
	| "working"
	| "stopped"
	| "dismissed"
	| "idle"
	| "closed";

export interface SessionStatus {
	label: StatusLabel;
	group: SessionGroup;
	/** When the session entered this status, or null if that is not recorded. */
	time: { relation: "at" | "after" | "since"; at: number } | null;
}

/** `log` and `spans` can be partial. The `HistorySelector` of the listing decides that. */
export interface ListedSession extends SessionRecord {
	state: ListedState;
	process: ProcessState;
	result: OutcomeView | null;
	status: SessionStatus;
	/** Changes whenever any other field does. */
	stamp: string;
}
