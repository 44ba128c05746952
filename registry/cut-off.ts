// Describes a session whose omp ended with the work unfinished. Also bundled into the dashboard's page.

import type { LogEntry } from "../episode/log-event";
import type { WaitView } from "../episode/view";
import { formatBlockName } from "../presentation/wording";
import type { Activity, SessionRecord } from "../store/record";
import { formatTime } from "../time";
import type { CutOff, ListedSession } from "./types";

/** `unknown` follows the last time at which omp was known to run. */
export interface TimelineSpan {
	from: number;
	activity: Activity | "unknown";
}

/** A killed omp cannot record its end. `updatedAt` is within a minute of it, except while a dialog was open. */
export function isEndTimeUnknown({ endedBy, spans, log, updatedAt }: SessionRecord): boolean {
	return endedBy === null && spans.at(-1)?.activity === "asking" && !hasCrashEntry(log, updatedAt);
}

/** Returns the record's spans, followed by those that a process which has ended or is suspended cannot write. */
export function getTimelineSpans(session: ListedSession): TimelineSpan[] {
	const { spans, process, state, updatedAt, cancelled, outcome } = session;
	if (process !== "gone" && process !== "suspended") return spans;
	const halted: TimelineSpan = { from: updatedAt, activity: isEndTimeUnknown(session) ? "unknown" : "stopped" };
	if (state !== "ended") return [...spans, halted];
	const cancelledAt = (cancelled && outcome?.at) || 0;
	if (cancelledAt > updatedAt) return [...spans, halted, { from: cancelledAt, activity: "idle" }];
	return [...spans, { from: updatedAt, activity: "idle" }];
}

/** Gives the due time with no countdown, since no process will resume at that time. */
function formatEndReason(wait: WaitView | null, now: number): string {
	if (!wait) return "omp ended with the work unfinished.";
	const ended = `omp ended while waiting for the ${formatBlockName(wait.stop)}`;
	if (wait.dueAt === null) return `${ended}.`;
	return `${ended}, ${wait.dueAt > now ? "due" : "which was due"} at ${formatTime(wait.dueAt, now)}.`;
}

/** Formats the text that precedes the resume command. */
export function formatCutOff({ isSaved }: CutOff, wait: WaitView | null, now: number): string {
	return `${formatEndReason(wait, now)} ${isSaved ? "To continue:" : "Its conversation was not saved. To start again:"}`;
}

/** Whether a supervisor has logged a crash at `endedAt`, which is then the exact time of death. */
function hasCrashEntry(log: LogEntry[], endedAt: number): boolean {
	return log.some(({ at, decision }) => decision.code === "crashed" && at === endedAt);
}

/** Returns the log with a `cutOff` entry appended where needed, since a killed omp cannot log its own end. */
export function getLogWithCutOff({ log, result }: Pick<ListedSession, "log" | "result">): LogEntry[] {
	if (result?.kind !== "cut-off" || hasCrashEntry(log, result.at)) return log;
	return [
		...log,
		{ at: result.at, decision: { code: "cutOff", ...(result.isTimeUnknown && { isTimeUnknown: true }) } },
	];
}
