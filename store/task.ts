// The schemas of a task and of a repository's backlog, as tasks.db stores them.

import type { InferOutput } from "valibot";
import { timestampSchema } from "./format";
import { v } from "./valibot";

/** A directory's content: the commit at HEAD, and a git tree that includes the uncommitted changes. */
const snapshotSchema = v.object({ commit: v.string(), tree: v.string() });

const workspaceSchema = v.object({
	/** omp's working directory. It is below `worktree` if the repository's path is below its git root. */
	directory: v.string(),
	/** Null for an in-place task. */
	worktree: v.nullable(v.string()),
	/** Null for an in-place task. */
	branch: v.nullable(v.string()),
	/** The content before the task. Null outside a git repository. */
	base: v.nullable(snapshotSchema),
	/** False until the worktree is complete. No agent runs in it before that. */
	isReady: v.boolean(),
});

const runSchema = v.object({
	/** The backlog's `activatedAt` when the runner last opened the session. It opens one once for each `up`. */
	activatedAt: v.nullable(timestampSchema),
	/** The latest message for the agent. `sequence` is part of its idempotency id. */
	message: v.object({
		kind: v.picklist(["prompt", "checkFailure", "continue"]),
		sequence: v.number(),
		isDelivered: v.boolean(),
	}),
	/** The time of the last session outcome that the runner has handled. */
	handledOutcomeAt: v.nullable(timestampSchema),
	/** When the runner last opened the session or delivered a message. */
	promptedAt: timestampSchema,
	/** The runner has ended the task's omp. One that runs now was reopened by the user. */
	isClosed: v.boolean(),
});

const checkResultSchema = v.object({
	status: v.picklist(["passed", "failed", "timedOut"]),
	command: v.string(),
	exitCode: v.nullable(v.number()),
	/** The end of stdout and stderr. */
	output: v.string(),
	/** How many times the check has run in this attempt. */
	runCount: v.number(),
});

const changeSummarySchema = v.object({ fileCount: v.number(), addedLines: v.number(), removedLines: v.number() });

const reasonSchema = v.object({
	kind: v.picklist([
		// With the state `asking`. `blocked` is a failure that would hit every task, and a `queued` task can have it too.
		...(["question", "dialog", "stalled", "stopped", "blocked"] as const),
		// With the state `failed`.
		...(["error", "check", "crash", "setup"] as const),
		// With the states `cancelled` and `skipped`.
		...(["user", "dependency"] as const),
	]),
	/** One line. It can quote the model or the provider. */
	text: v.string(),
});

export const taskSchema = v.object({
	id: v.number(),
	/** The repository's name in the config. */
	repository: v.string(),
	repositoryPath: v.string(),
	prompt: v.string(),
	/** The id of the task whose result this one continues from. */
	after: v.nullable(v.number()),
	inPlace: v.boolean(),
	state: v.picklist(["queued", "running", "asking", "done", "failed", "skipped", "cancelled"]),
	/** Why the task is `asking`, `failed`, `skipped` or `cancelled`, or why a queued one could not start. */
	reason: v.nullable(reasonSchema),
	createdAt: timestampSchema,
	/** When the latest attempt started. */
	startedAt: v.nullable(timestampSchema),
	/** When the task entered its state, unless that is `queued` or `running`. */
	endedAt: v.nullable(timestampSchema),
	/** Whether a summary notification has counted the task since its run last ended. */
	isSummarized: v.optional(v.boolean(), false),
	workspace: v.nullable(workspaceSchema),
	/** One omp session for each attempt, oldest first. */
	sessions: v.array(v.object({ id: v.string(), file: v.nullable(v.string()) })),
	/** The runner's progress in the last of `sessions`. Null while the task is queued. */
	run: v.nullable(runSchema),
	/** The agent's last response. A long one loses its middle. */
	lastAnswer: v.nullable(v.string()),
	/** The cost of all attempts, and the todos that the last one left open. Both are as of `endedAt`. */
	costUsd: v.optional(v.number()),
	openTodoCount: v.optional(v.number()),
	/** The content at `endedAt`. */
	result: v.nullable(snapshotSchema),
	/** From `workspace.base` to `result`. */
	changes: v.nullable(changeSummarySchema),
	check: v.nullable(checkResultSchema),
});

/** A repository's backlog is active from `up` until `down`, or until the runner has no work left. */
export const activeBacklogSchema = v.object({
	repository: v.string(),
	repositoryPath: v.string(),
	/** The time of the latest `up`. */
	activatedAt: timestampSchema,
	/** The model that omp chose for the latest task, as "provider/id". */
	model: v.nullable(v.string()),
	/** Why the runner starts no task now. The runner writes it for the views. */
	hold: v.nullable(v.string()),
	/** Since when no task of the backlog could progress without the user. */
	idleSince: v.optional(timestampSchema),
	/** The counts were sent when the deadline of `up --until` passed. */
	isDeadlineReported: v.optional(v.boolean()),
});

export type Task = InferOutput<typeof taskSchema>;
export type RepositoryRef = Pick<Task, "repository" | "repositoryPath">;
export type TaskState = Task["state"];
export type TaskReason = InferOutput<typeof reasonSchema>;
export type TaskRun = InferOutput<typeof runSchema>;
export type Workspace = InferOutput<typeof workspaceSchema>;
export type GitSnapshot = InferOutput<typeof snapshotSchema>;
export type CheckResult = InferOutput<typeof checkResultSchema>;
export type ChangeSummary = InferOutput<typeof changeSummarySchema>;
export type ActiveBacklog = InferOutput<typeof activeBacklogSchema>;
