// The report's entries for a session that belongs to no task: one for each run in its log.

import { getEventTraits, type OutcomeKind } from "../episode/event-traits";
import type { LogEntry } from "../episode/log-event";
import { formatBlockName, formatEvent, formatWait } from "../presentation/wording";
import { formatCutOff } from "../registry/cut-off";
import { isLive } from "../registry/list";
import { getStall } from "../registry/status";
import type { ListedSession } from "../registry/types";
import type { TaskState } from "../store/task";
import type { ReportEntry } from "./report-view";
import { summarizeRuns } from "./run-summary";
import { getDialogCommand } from "./view";

interface Run {
	/** Undefined if the log does not reach back to it, or was written by an earlier release. */
	start?: LogEntry;
	outcome?: LogEntry;
}

type RunStatus = Pick<ReportEntry, "state" | "reason" | "endedAt"> & { nextCommand?: string };

const STATES: Record<OutcomeKind, TaskState> = {
	finished: "done",
	asking: "asking",
	failed: "failed",
	"cut-off": "asking",
	cancelled: "cancelled",
};

/** A run's last outcome counts, since one that failed or was cut off can be resumed. */
function splitIntoRuns(log: LogEntry[]): Run[] {
	const runs: Run[] = [];
	for (const entry of log) {
		const { outcome } = getEventTraits(entry.decision);
		const run = runs.at(-1);
		if (entry.decision.code === "started") runs.push({ start: entry });
		else if (!outcome || outcome === "asking" || entry.subagent) continue;
		else if (run && run.outcome?.decision.code !== "finished") run.outcome = entry;
		else runs.push({ outcome: entry });
	}
	return runs;
}

function getLoggedStatus({ outcome }: Run, now: number): RunStatus {
	const kind = outcome && getEventTraits(outcome.decision).outcome;
	if (!outcome || !kind) return { state: "cancelled", reason: "It ended with no result.", endedAt: null };
	const reason = kind === "finished" ? null : formatEvent(outcome.decision, now);
	return { state: STATES[kind], reason, endedAt: outcome.at };
}

/** Returns the status of the session's last run, unless that has ended. */
function getOpenRunStatus(session: ListedSession, now: number): RunStatus | undefined {
	const { result, wait, state } = session;
	const stall = getStall(session);
	if (stall) return { state: "asking", reason: formatEvent(stall.entry.decision, now), endedAt: null };
	if (result?.kind === "cut-off") {
		return { state: "asking", reason: formatCutOff(result, wait, now), endedAt: result.at, nextCommand: result.text };
	}
	if (result?.kind === "asking") {
		return { state: "asking", reason: result.text, endedAt: result.at, nextCommand: getDialogCommand(session) };
	}
	if (!isLive(session) || state === "idle") return undefined;
	return { state: "running", reason: wait && `${formatBlockName(wait.stop)}: ${formatWait(wait, now)}`, endedAt: null };
}

const getLoggedText = (entry: LogEntry | undefined, code: "started" | "finished"): string | undefined =>
	entry?.decision.code === code ? entry.decision.text : undefined;

/** Returns an entry for each run that is still open, or that ended at or after `since`. */
export function createRunEntries(session: ListedSession, since: number, now: number): ReportEntry[] {
	const runs = splitIntoRuns(session.log);
	const openStatus = getOpenRunStatus(session, now);
	const isLastRunClosed = runs.length === 0 || runs.at(-1)?.outcome?.decision.code === "finished";
	if (openStatus && isLastRunClosed) runs.push({});
	const recentRuns = runs.flatMap((run, index) => {
		const isOpen = openStatus !== undefined && index === runs.length - 1;
		const status = isOpen ? openStatus : getLoggedStatus(run, now);
		const from = run.start?.at ?? runs[index - 1]?.outcome?.at ?? since;
		return isOpen || (status.endedAt ?? from) >= since ? { ...run, status, from } : [];
	});
	if (recentRuns.length === 0) return [];

	const summaries = summarizeRuns(
		session.file,
		recentRuns.map(({ from }) => from),
	);
	return recentRuns.map(({ start, outcome, status }, index) => ({
		taskId: null,
		sessionId: session.id,
		name: session.name,
		title: getLoggedText(start, "started") ?? "",
		...status,
		startedAt: status.endedAt === null && status.state === "cancelled" ? null : (start?.at ?? null),
		costUsd: session.file ? (summaries[index]?.costUsd ?? null) : null,
		...{ branch: null, changes: null, check: null },
		openTodoCount: summaries[index]?.openTodoCount ?? 0,
		lastAnswer: summaries[index]?.lastAnswer ?? getLoggedText(outcome, "finished") ?? null,
		nextCommand: status.nextCommand ?? null,
	}));
}
