// Pure functions of a task: its names, and its dependencies' effect on its state.

import type { RepositoryRef, Task, TaskReason, TaskState } from "../store/task";
import { truncateLine } from "../text";

const MAX_SLUG_LENGTH = 40;

/** The fields of a task before an attempt. */
export const QUEUED_FIELDS = {
	state: "queued",
	reason: null,
	startedAt: null,
	endedAt: null,
	isSummarized: false,
	run: null,
	lastAnswer: null,
	check: null,
} as const satisfies Partial<Task>;

/** Whether the task can still run without `task retry`. */
export const isOpen = ({ state }: Pick<Task, "state">): boolean =>
	state === "queued" || state === "running" || state === "asking";

export const isSameRepository = (a: RepositoryRef, b: RepositoryRef): boolean =>
	a.repository === b.repository && a.repositoryPath === b.repositoryPath;

export function convertToRepositoryRef({ name, path }: { name: string; path: string }): RepositoryRef {
	return { repository: name, repositoryPath: path };
}

/** Finds the repository of a task or a backlog in the config, even if the user has renamed it. */
export function findRepository<T extends { name: string; path: string }>(repositories: T[], owner: RepositoryRef) {
	const candidates = repositories.filter(({ path }) => path === owner.repositoryPath);
	return candidates.find(({ name }) => name === owner.repository) ?? candidates[0];
}

/** Returns the first line of the prompt. */
export const getTaskTitle = ({ prompt }: Pick<Task, "prompt">): string => truncateLine(prompt.split("\n", 1)[0] ?? "");

/** Returns the name of the task's session, for `status`, `send` and `work`. */
export const getSessionName = ({ id, repository }: Pick<Task, "id" | "repository">): string =>
	`${repository}-task-${id}`;

/** Returns the repository's name if `sessionName` is a result of `getSessionName`. */
export const findSessionRepository = (sessionName: string): string | undefined =>
	/^(.+)-task-\d+$/s.exec(sessionName)?.[1];

/** Converts `text` to lower-case words joined by hyphens, for a branch or a directory. */
export function createSlug(text: string): string {
	const words = text
		.normalize("NFKD")
		.toLowerCase()
		.replace(/\p{M}/gu, "")
		.match(/[a-z0-9]+/g);
	const slug = words?.join("-") ?? "";
	return slug.length > MAX_SLUG_LENGTH ? slug.slice(0, MAX_SLUG_LENGTH + 1).replace(/-[^-]*$|.$/, "") : slug;
}

/** Returns `task` in another state. */
export function changeState(task: Task, state: TaskState, reason: TaskReason | null, now: number): Task {
	const endedAt = state === "queued" || state === "running" ? null : now;
	const isMidRun = state === "running" || reason?.kind === "dialog" || reason?.kind === "stalled";
	// A task that goes from one dialog to the next is summarized once.
	return { ...task, state, reason, endedAt, isSummarized: isMidRun && task.isSummarized };
}

/** Returns the tasks that become `skipped` because a dependency cannot finish, or `queued` because it can again. */
export function getDependencyUpdates(tasks: Task[], now: number): Task[] {
	const states = new Map<number | null, TaskState>();
	// A task's dependency has a lower id.
	return tasks
		.toSorted((a, b) => a.id - b.id)
		.flatMap(task => {
			const dependencyState = states.get(task.after);
			const isBlocked = ["failed", "cancelled", "skipped"].includes(dependencyState ?? "");
			const isPending = task.state === "queued" || task.state === "skipped";
			const state = isPending ? (isBlocked ? "skipped" : "queued") : task.state;
			states.set(task.id, state);
			if (state === task.state) return [];
			const text = `It depends on task ${task.after}, which ${dependencyState === "failed" ? "" : "was "}${dependencyState}.`;
			return changeState(task, state, isBlocked ? { kind: "dependency", text } : null, now);
		});
}
