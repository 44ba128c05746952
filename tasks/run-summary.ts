// Reads what a run cost and left behind from omp's session file. It makes no request.

import { existsSync } from "node:fs";
import { type FileEntry, readEntriesFromEnd } from "../store/omp-session-file";

export interface RunSummary {
	/** In US dollars, as omp prices each response. */
	costUsd: number;
	openTodoCount: number;
	lastAnswer: string | null;
}

const MAX_START_LENGTH = 1000;
const MAX_END_LENGTH = 3000;

function extractText(content: unknown): string {
	const blocks = Array.isArray(content) ? content : [];
	return blocks.flatMap(block => (block?.type === "text" ? block.text : [])).join("\n");
}

/** Returns the text of a model response that has any. A long one loses its middle. */
function extractAnswer({ message }: FileEntry): string | undefined {
	const text = message?.role === "assistant" ? extractText(message.content).trim() : "";
	if (text.length <= MAX_START_LENGTH + MAX_END_LENGTH) return text || undefined;
	return `${text.slice(0, MAX_START_LENGTH)}\n…\n${text.slice(-MAX_END_LENGTH)}`.toWellFormed();
}

/** Follows omp's own session total: responses, side requests, and the subagents of each `task` call. */
function getCost({ type, usage, message }: FileEntry): number {
	const subagentUsage = message?.toolName === "task" ? message.details?.usage : undefined;
	const entryUsage = type === "model_usage" ? usage : message?.role === "assistant" ? message.usage : subagentUsage;
	return entryUsage?.cost?.total ?? 0;
}

/** Returns undefined unless `entry` holds the agent's todo list. */
function countOpenTodos({ message }: FileEntry): number | undefined {
	const phases = message?.toolName === "todo" ? message.details?.phases : undefined;
	const todos = phases?.flatMap(({ tasks }) => tasks ?? []);
	return todos?.filter(({ status }) => status === "pending" || status === "in_progress").length;
}

/** Returns one summary for each of `startTimes`, which ascend. A run lasts until the next one starts. */
export function summarizeRuns(file: string | null, startTimes: number[]): RunSummary[] {
	const runs = startTimes.map((): Partial<RunSummary> & { costUsd: number } => ({ costUsd: 0 }));
	for (const entry of file && existsSync(file) ? readEntriesFromEnd(file, Number.POSITIVE_INFINITY) : []) {
		if (entry.type !== "message" && entry.type !== "model_usage") continue;
		const time = Date.parse(entry.timestamp ?? "");
		const run = runs[startTimes.findLastIndex(startTime => startTime <= time)];
		if (!run) break;
		run.costUsd += getCost(entry);
		run.openTodoCount ??= countOpenTodos(entry);
		run.lastAnswer ??= extractAnswer(entry);
	}
	return runs.map(({ costUsd, openTodoCount = 0, lastAnswer = null }) => ({ costUsd, openTodoCount, lastAnswer }));
}

/** Returns the summary of a task's last session, with the cost of all its attempts. */
export function summarizeSessions(sessions: { file: string | null }[]): RunSummary {
	const summaries = sessions.flatMap(({ file }) => summarizeRuns(file, [0]));
	const costUsd = summaries.reduce((total, summary) => total + summary.costUsd, 0);
	return { openTodoCount: 0, lastAnswer: null, ...summaries.at(-1), costUsd };
}
