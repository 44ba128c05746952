// Pure: the report's data, its wording and its public JSON, shared by the command and the dashboard.

import type { ChangeSummary, CheckResult, TaskState } from "../store/task";
import { formatDuration, formatIsoTime, formatTime } from "../time";
import { formatTaskCounts } from "./summary";
import { formatChanges, formatCheckStatus } from "./view";

/** A task, or one run of a session that belongs to no task. */
export interface ReportEntry {
	/** Null for a run. */
	taskId: number | null;
	sessionId: string | null;
	/** The task's repository, or the session's name. */
	name: string;
	title: string;
	state: TaskState;
	/** Why it is not done, or what it waits for. */
	reason: string | null;
	startedAt: number | null;
	endedAt: number | null;
	costUsd: number | null;
	branch: string | null;
	changes: ChangeSummary | null;
	check: CheckResult["status"] | null;
	openTodoCount: number;
	lastAnswer: string | null;
	/** The command that deals with it, if it needs the user. */
	nextCommand: string | null;
}

export interface Report {
	/** The start of the earliest entry, or else of the requested period. */
	since: number;
	entries: ReportEntry[];
	/** For each account, the first and the last known utilization of its weekly window. */
	weeklyQuotas: { provider: string; startPercent: number; endPercent: number }[];
	/** The time for which at least one session waited. */
	waitedMs: number;
	/** Sessions that resume from the same wait count once. */
	resumeCount: number;
}

export const formatCost = (costUsd: number): string => `$${costUsd.toFixed(2)}`;

export function getTotalCost({ entries }: Report): number {
	return entries.reduce((total, { costUsd }) => total + (costUsd ?? 0), 0);
}

/** Returns why finished work deserves a look. */
export function listFlags({ state, changes, openTodoCount }: ReportEntry): string[] {
	if (state !== "done") return [];
	const todos = `left ${openTodoCount} todo${openTodoCount > 1 ? "s" : ""} open`;
	return [changes?.fileCount === 0 && "changed nothing", openTodoCount > 0 && todos].filter(flag => flag !== false);
}

export function formatEntryDuration({ startedAt, endedAt }: ReportEntry, now: number): string {
	return startedAt === null ? "" : formatDuration((endedAt ?? now) - startedAt);
}

/** Returns the entry's reason, or else its branch, changes and check. */
export function listEntryDetails({ reason, branch, changes, check }: ReportEntry): string[] {
	const results = [branch, changes && formatChanges(changes), check && formatCheckStatus({ status: check })];
	return reason ? [reason] : results.filter(result => result !== null);
}

function formatWeeklyQuotas({ weeklyQuotas }: Report): string | false {
	const hasSeveralProviders = new Set(weeklyQuotas.map(({ provider }) => provider)).size > 1;
	const changes = weeklyQuotas.map(
		({ provider, startPercent, endPercent }) =>
			`${hasSeveralProviders ? `${provider} ` : ""}${startPercent}% -> ${endPercent}%`,
	);
	return changes.length > 0 && `Weekly quota ${changes.join(", ")}.`;
}

/** Returns, for example, "Since 23:00: 2 done, 1 failed. Weekly quota 31% -> 58%. Waited 3h10m, resumed 2 times." */
export function formatReportHeadline(report: Report, now: number): string {
	const { since, entries, waitedMs, resumeCount } = report;
	const resumes = resumeCount > 0 ? `, resumed ${resumeCount} time${resumeCount > 1 ? "s" : ""}` : "";
	const totalCost = getTotalCost(report);
	return [
		`Since ${formatTime(since, now)}: ${formatTaskCounts(entries) || "nothing has run"}.`,
		formatWeeklyQuotas(report),
		waitedMs > 0 && `Waited ${formatDuration(waitedMs)}${resumes}.`,
		totalCost >= 0.005 && `Cost ${formatCost(totalCost)} at API prices.`,
	]
		.filter(Boolean)
		.join(" ");
}

/** Returns the documented form, for `report --json`. */
export function convertToPublicReport(report: Report): object {
	const entries = report.entries.map(entry => ({
		...entry,
		startedAt: formatIsoTime(entry.startedAt),
		endedAt: formatIsoTime(entry.endedAt),
		flags: listFlags(entry),
	}));
	return { version: 1, ...report, since: formatIsoTime(report.since), costUsd: getTotalCost(report), entries };
}
