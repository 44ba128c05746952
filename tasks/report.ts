// Builds the report: what was done, what changed, what it cost and what is left.

import { formatBlockName, formatWait } from "../presentation/wording";
import { selectRecentHistory } from "../registry/history-selectors";
import { getDataDirectory } from "../registry/omp-directories";
import type { ListedSession } from "../registry/types";
import type { HistorySelector } from "../store/partial-record";
import type { Task } from "../store/task";
import { getAccountKey, readWeeklySamples, type WeeklySample } from "../store/weekly-usage";
import { createRunEntries } from "./report-runs";
import type { Report, ReportEntry } from "./report-view";
import { summarizeWaits } from "./report-waits";
import { type RunSummary, summarizeSessions } from "./run-summary";
import type { BacklogSnapshot } from "./store";
import { getTaskTitle, isOpen } from "./task";
import { getNextCommand } from "./view";

export interface ReportInput {
	backlog: BacklogSnapshot;
	/** Ended sessions included, with the history that `selectReportHistory` selects. */
	sessions: ListedSession[];
	since: number;
	now: number;
	weeklySamples?: WeeklySample[];
}

/** Selects whole logs, since a run or a wait that ends after `since` can have started at any time. */
export const selectReportHistory = (since: number): HistorySelector => selectRecentHistory(since, 0);

/** The runner stores the summary when a task ends, so only an open task's session files are read. */
function getRunSummary(task: Task): RunSummary | undefined {
	const { costUsd, openTodoCount = 0, lastAnswer, sessions, state } = task;
	if (sessions.length === 0 || state === "queued") return undefined;
	return isOpen(task) || costUsd === undefined ? summarizeSessions(sessions) : { costUsd, openTodoCount, lastAnswer };
}

function createTaskEntry(task: Task, session: ListedSession | undefined, now: number): ReportEntry {
	const { state, startedAt, endedAt } = task;
	const wait = state === "running" && session?.state === "waiting" ? session.wait : null;
	const summary = getRunSummary(task);
	return {
		taskId: task.id,
		sessionId: task.sessions.at(-1)?.id ?? null,
		name: task.repository,
		title: getTaskTitle(task),
		state,
		reason: task.reason?.text ?? (wait && `${formatBlockName(wait.stop)}: ${formatWait(wait, now)}`),
		startedAt,
		endedAt,
		costUsd: summary?.costUsd ?? null,
		branch: task.workspace?.branch ?? null,
		changes: task.changes,
		check: task.check?.status ?? null,
		openTodoCount: summary?.openTodoCount ?? 0,
		lastAnswer: summary?.lastAnswer ?? null,
		nextCommand: getNextCommand(task, session) ?? null,
	};
}

/** A task's entry stands for the runs of its session, apart from those that the user starts after the task has ended. */
function listOtherRuns(
	session: ListedSession,
	tasksById: Map<number, Task>,
	since: number,
	now: number,
): ReportEntry[] {
	const taskId = session.launch?.taskId;
	if (taskId === undefined) return createRunEntries(session, since, now);
	const task = tasksById.get(taskId);
	const endedAt = task && !isOpen(task) ? task.endedAt : null;
	const startIndex = session.log.findIndex(({ at, decision }) => at > (endedAt ?? now) && decision.code === "started");
	return startIndex < 0 ? [] : createRunEntries({ ...session, log: session.log.slice(startIndex) }, since, now);
}

/** Each process stores its first reading, so the first sample from `since` on is the utilization at the start. */
function summarizeWeeklyQuotas(samples: WeeklySample[], since: number): Report["weeklyQuotas"] {
	const recentSamples = samples.filter(({ at }) => at >= since).sort((a, b) => a.at - b.at);
	return [...Map.groupBy(recentSamples, getAccountKey).values()].flatMap(([first, ...rest]) =>
		first ? { provider: first.provider, startPercent: first.percent, endPercent: (rest.at(-1) ?? first).percent } : [],
	);
}

/** Tasks come in backlog order within each repository, and then the other runs by session. */
export function createReport({ backlog, sessions, since, now, weeklySamples }: ReportInput): Report {
	const sessionsById = new Map(sessions.map(session => [session.id, session]));
	const tasksById = new Map(backlog.tasks.map(task => [task.id, task]));
	const tasks = backlog.tasks.filter(task => isOpen(task) || (task.endedAt ?? 0) >= since);
	const entries = [
		...[...Map.groupBy(tasks, ({ repository }) => repository).values()]
			.flat()
			.map(task => createTaskEntry(task, sessionsById.get(task.sessions.at(-1)?.id ?? ""), now)),
		...sessions.flatMap(session => listOtherRuns(session, tasksById, since, now)),
	];
	const firstStart = entries.reduce((earliest, { startedAt }) => Math.min(earliest, startedAt ?? Infinity), Infinity);
	return {
		since: Number.isFinite(firstStart) ? Math.max(firstStart, since) : since,
		entries,
		weeklyQuotas: summarizeWeeklyQuotas(weeklySamples ?? readWeeklySamples(getDataDirectory()), since),
		...summarizeWaits(sessions, since, now),
	};
}
