// Collects what a task's run produced, and decides whether a finished run completes the task.

import type { Repository } from "../launch/config";
import type { Task, TaskReason, TaskState } from "../store/task";
import { truncateLine } from "../text";
import { MINUTE } from "../time";
import { findQuestion } from "./answer";
import { runCheck } from "./check";
import { summarizeChanges } from "./diff";
import { createGitSnapshot } from "./git";
import { describeCheckFailure } from "./messages";
import { summarizeSessions } from "./run-summary";

const DEFAULT_CHECK_MINUTES = 30;
/** The agent gets the output of each failed check but the last. */
const MAX_CHECK_RUN_COUNT = 3;

type TaskResult = Pick<Task, "lastAnswer" | "costUsd" | "openTodoCount" | "result" | "changes">;

export interface Evaluation {
	/** `running`: the check has failed, and the agent gets another turn. */
	state: TaskState;
	reason: TaskReason | null;
	fields: Partial<Task>;
}

/** A git error leaves `result` and `changes` null, and does not change the task's state. */
export async function collectResult({ workspace, sessions, repositoryPath }: Task): Promise<TaskResult> {
	const summary = summarizeSessions(sessions);
	try {
		const result = workspace?.isReady ? await createGitSnapshot(workspace.directory) : null;
		const changes = result && workspace?.base ? await summarizeChanges(repositoryPath, workspace.base, result) : null;
		return { ...summary, result, changes };
	} catch (error) {
		console.error(error);
		return { ...summary, result: null, changes: null };
	}
}

export async function evaluateRun(task: Task, repository: Repository, signal: AbortSignal): Promise<Evaluation> {
	const fields = await collectResult(task);
	const question = findQuestion(fields.lastAnswer ?? "", fields.changes?.fileCount !== 0);
	if (question) return { state: "asking", reason: { kind: "question", text: truncateLine(question) }, fields };
	if (!repository.check || !task.workspace) return { state: "done", reason: null, fields };

	const timeoutMs = (repository["check-minutes"] ?? DEFAULT_CHECK_MINUTES) * MINUTE;
	const result = await runCheck({ command: repository.check, directory: task.workspace.directory, timeoutMs, signal });
	signal.throwIfAborted();
	const check = { ...result, runCount: (task.check?.runCount ?? 0) + 1 };
	if (check.status === "passed") return { state: "done", reason: null, fields: { ...fields, check } };
	if (check.runCount < MAX_CHECK_RUN_COUNT) return { state: "running", reason: null, fields: { ...fields, check } };
	const text = truncateLine([describeCheckFailure(check), check.output.split("\n").at(-1)].filter(Boolean).join(": "));
	return { state: "failed", reason: { kind: "check", text }, fields: { ...fields, check } };
}
