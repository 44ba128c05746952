// Derives the status that `status` and the dashboard show for a session. Also bundled into the dashboard's page.

import type { LogEntry } from "../episode/log-event";
import { DAY } from "../time";
import type { ListedSession, SessionGroup, SessionStatus, StatusLabel } from "./types";

type StatusInput = Omit<ListedSession, "status">;

interface LabelInput extends StatusInput {
	/** The user has acknowledged `result`. */
	isDismissed: boolean;
	/** The session's task is set aside, because its last response is a question. */
	hasTaskQuestion: boolean;
}

/** The group of each label. The order of the keys is the sort order of sessions. */
const GROUPS: Record<StatusLabel, SessionGroup> = {
	asking: "needsYou",
	failed: "needsYou",
	"cut-off": "needsYou",
	suspended: "needsYou",
	stalled: "needsYou",
	"held-up": "needsYou",
	waiting: "waiting",
	working: "working",
	finished: "done",
	cancelled: "inactive",
	stopped: "inactive",
	dismissed: "inactive",
	idle: "inactive",
	closed: "inactive",
};
const SORT_ORDER = Object.keys(GROUPS);

/** Returns the `heldUp` entry for the current deferral of the resume, if one was logged. */
export function findHeldUpEntry({ wait, log }: Pick<ListedSession, "wait" | "log">): LogEntry | undefined {
	return log.findLast(
		({ at, decision }) => decision.code === "heldUp" && decision.by === wait?.stage && at >= (wait.dueAt ?? 0),
	);
}

/** Returns the stall of a session whose omp still runs. */
export function getStall({ stall, process }: Pick<ListedSession, "stall" | "process">): ListedSession["stall"] {
	return process === "gone" ? undefined : stall;
}

/** Whether omp ended by itself within the last day, with an outcome that the user may not have seen, as `omp -p` does. */
export function hasUnseenOutcome({ state, endedBy, result }: StatusInput, now: number): boolean {
	if (state !== "ended" || (endedBy !== null && endedBy !== "exit")) return false;
	return result !== null && result.kind !== "cancelled" && result.at > now - DAY;
}

function getLabel(session: LabelInput, now: number): StatusLabel {
	const { state, process, result, isDismissed, hasTaskQuestion } = session;
	// A dialog cannot be answered, nor a run retried, while the process is suspended.
	if (process === "suspended") return "suspended";
	if (getStall(session)) return "stalled";
	if (result?.kind === "cut-off" && isDismissed) return "stopped";
	if (result?.kind === "failed" && isDismissed) return "dismissed";
	if (result?.kind === "failed" && state === "ended" && !hasUnseenOutcome(session, now)) return "closed";
	if (result?.kind === "finished" && hasTaskQuestion) return "asking";
	if (result) return result.kind;
	if (findHeldUpEntry(session)) return "held-up";
	return state === "ended" ? "closed" : state;
}

function getStatusTime(session: StatusInput): SessionStatus["time"] {
	const { state, process, result, spans } = session;
	// Nothing records when a process was suspended.
	if (process === "suspended") return null;
	const stall = getStall(session);
	if (stall) return { relation: "since", at: stall.since };
	if (result) return { relation: result.kind === "cut-off" && result.isTimeUnknown ? "after" : "at", at: result.at };
	const at = findHeldUpEntry(session)?.at ?? spans.at(-1)?.from;
	return at === undefined || state === "ended" ? null : { relation: "since", at };
}

export function getSessionStatus(session: LabelInput, now: number): SessionStatus {
	const label = getLabel(session, now);
	return { label, group: GROUPS[label], time: getStatusTime(session) };
}

export const getSortRank = ({ label }: SessionStatus): number => SORT_ORDER.indexOf(label);

export const formatStatusLabel = ({ label }: SessionStatus): string => label.replace("-", " ");

/** Counts sorted `statuses` for a headline, as in ["2 need you", "1 waiting"]. `finishedLabel` replaces "finished". */
export function formatStatusCounts(statuses: SessionStatus[], finishedLabel = "finished"): string[] {
	const getCountLabel = (status: SessionStatus) =>
		status.group === "needsYou" ? "need you" : status.group === "done" ? finishedLabel : formatStatusLabel(status);
	return [...Map.groupBy(statuses, getCountLabel)].map(
		([label, { length }]) => `${length} ${length === 1 && label === "need you" ? "needs you" : label}`,
	);
}
