// The changes that a user makes to the backlog, from the command or the dashboard. Each throws a `UserError` on bad input.

import { EXIT_CODES, UserError } from "../errors";
import { MAX_TEXT_BYTES } from "../ipc/protocol";
import type { Repository } from "../launch/config";
import { requireDirectory } from "../launch/start";
import type { Task } from "../store/task";
import type { TaskDatabase } from "../store/task-database";
import { closeTaskSession } from "./session";
import { editBacklog, getTask, requireTask } from "./store";
import { convertToRepositoryRef, isOpen, isSameRepository, QUEUED_FIELDS } from "./task";
import { removeWorktree, requireHeadCommit } from "./worktree";

/** Leaves space in a message for the note that a retry appends. */
const MAX_PROMPT_BYTES = MAX_TEXT_BYTES - 1000;

export interface AddOptions {
	/** The id of the task to continue from. */
	after?: number;
	inPlace?: boolean;
}

const createUsageError = (message: string): UserError => new UserError(message, EXIT_CODES.usage);

function normalizePrompt(text: string): string {
	const prompt = text.replace(/\r\n?/g, "\n").trim();
	if (!prompt) throw createUsageError("The task's text is empty.");
	if (prompt.includes("\0")) throw createUsageError("The task's text contains a NUL character. Save it as UTF-8.");
	if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES)
		throw createUsageError("The task's text is over the limit of 1 MB.");
	return prompt;
}

function validateDependency(task: Pick<Task, "repository" | "repositoryPath" | "inPlace">, dependency: Task): void {
	const { id, repository } = dependency;
	if (!isSameRepository(task, dependency)) {
		throw createUsageError(
			`Task ${id} belongs to ${repository}, so a task in ${task.repository} cannot continue from it.`,
		);
	}
	if (task.inPlace && !dependency.inPlace) {
		throw createUsageError(`The result of task ${id} is in its worktree, so an in-place task cannot continue from it.`);
	}
}

/** Adds one task for each of `texts`, or none. */
export async function addTasks(repository: Repository, texts: string[], options: AddOptions = {}): Promise<Task[]> {
	const { after = null, inPlace = false } = options;
	const prompts = texts.map(normalizePrompt);
	requireDirectory(repository.path);
	if (!inPlace) await requireHeadCommit(repository.path);
	const fields = { ...convertToRepositoryRef(repository), after, inPlace };
	const initial = { ...QUEUED_FIELDS, createdAt: Date.now(), workspace: null, result: null, changes: null };
	return editBacklog(database => {
		if (after !== null) validateDependency(fields, requireTask(database, after));
		return prompts.map(prompt => database.insertTask({ ...fields, ...initial, prompt, sessions: [] }));
	});
}

/** Moves a queued task to `position`, counted from 1 among its repository's queued tasks. Returns its new position. */
export function moveTask(id: number, position: number): number {
	return editBacklog(database => {
		const task = requireTask(database, id);
		if (task.state !== "queued") throw new UserError(`Task ${id} is ${task.state}. Only a queued task can be moved.`);
		const otherIds = database
			.listTasks()
			.filter(other => other.state === "queued" && other.id !== id && isSameRepository(other, task))
			.map(other => other.id);
		const index = Math.max(0, Math.min(position - 1, otherIds.length));
		database.reorderTasks(otherIds.toSpliced(index, 0, id));
		return index + 1;
	});
}

function requireRetryable(task: Task): Task {
	if (["failed", "cancelled", "asking"].includes(task.state)) return task;
	throw new UserError(`Task ${task.id} is ${task.state}, so there is nothing to retry.`);
}

/**
 * Queues a task again, for a new conversation in the same worktree. For a skipped task, it queues the dependency that
 * caused the skip. Returns that task, followed by the tasks that are no longer skipped.
 */
export async function retryTask(id: number): Promise<Task[]> {
	let task = getTask(id);
	while (task.state === "skipped" && task.after !== null) task = getTask(task.after);
	await closeTaskSession(requireRetryable(task));
	const skippedIds = editBacklog(database => {
		database.saveTask({ ...requireRetryable(requireTask(database, task.id)), ...QUEUED_FIELDS });
		return database.listTasks().flatMap(other => (other.state === "skipped" ? other.id : []));
	});
	return [task.id, ...skippedIds].map(getTask).filter((other, index) => index === 0 || other.state !== "skipped");
}

function requireNoDependents(database: TaskDatabase, id: number): void {
	const dependents = database
		.listTasks()
		.filter(task => task.after === id && (!task.workspace?.isReady || task.inPlace));
	const ids = dependents.filter(task => isOpen(task) || task.state === "skipped").map(task => task.id);
	if (ids.length === 0) return;
	throw new UserError(
		`Task ${id} is a dependency of task ${ids.join(" and ")}. Remove ${ids.length > 1 ? "those" : "that"} first.`,
	);
}

/** Deletes a task, ends its omp, and removes its worktree unless that holds changes. Returns notes on what was kept. */
export async function removeTask(id: number): Promise<string[]> {
	const task = editBacklog(database => {
		const stored = requireTask(database, id);
		requireNoDependents(database, id);
		database.deleteTask(id);
		return stored;
	});
	await closeTaskSession(task);
	return removeWorktree(task);
}
