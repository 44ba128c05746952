// Pure: the notification that ends a backlog: when it is due, and its counts.

import type { ActiveBacklog, Task, TaskState } from "../store/task";
import { SECOND } from "../time";
import { isOpen, isSameRepository } from "./task";

/** A user who is present answers a dialog within this time. */
const DIALOG_GRACE_MS = 20 * SECOND;

const STATE_LABELS: [TaskState, singular: string, plural?: string][] = [
	["done", "done"],
	["asking", "needs you", "need you"],
	["failed", "failed"],
	["skipped", "skipped"],
	["cancelled", "cancelled"],
	["running", "unfinished"],
	["queued", "not started"],
];

/** Returns, for example, "2 done, 1 needs you, 2 not started". It has no private text. */
export function formatTaskCounts(tasks: Pick<Task, "state">[]): string {
	return STATE_LABELS.flatMap(([state, singular, plural = singular]) => {
		const count = tasks.filter(task => task.state === state).length;
		return count > 0 ? `${count} ${count > 1 ? plural : singular}` : [];
	}).join(", ");
}

/** Whether the session has notified of the task's state itself, and the state may end at any moment. */
const isInterrupted = ({ reason }: Task): boolean => reason?.kind === "dialog" || reason?.kind === "stalled";

/** Returns the tasks that a summary counts: those that have ended since `up` or since the last one, and the open ones. */
export function selectSummaryTasks(tasks: Task[], backlogs: ActiveBacklog[]): Task[] {
	const since = Math.min(...backlogs.map(({ activatedAt }) => activatedAt));
	const isActive = (task: Task) => isOpen(task) && backlogs.some(backlog => isSameRepository(backlog, task));
	return tasks.filter(
		task => isActive(task) || (task.endedAt !== null && (task.endedAt >= since || !task.isSummarized)),
	);
}

/** Whether a finished backlog with these `tasks` has news. A dialog or a stall is news only for the first summary. */
export function isSummaryDue(tasks: Task[], now: number): boolean {
	const ended = tasks.filter(({ endedAt, isSummarized }) => endedAt !== null && !isSummarized);
	if (ended.some(task => isInterrupted(task) && now - (task.endedAt ?? 0) < DIALOG_GRACE_MS)) return false;
	return ended.some(task => !isInterrupted(task) || !tasks.some(({ isSummarized }) => isSummarized));
}
