// Pure: a task's wording and its public JSON, shared by the commands, the report and the dashboard.

import type { ListedSession } from "../registry/types";
import { formatShellCommand } from "../shell";
import type { ChangeSummary, CheckResult, Task } from "../store/task";
import { formatIsoTime } from "../time";
import { getSessionName } from "./task";

/** Returns, for example, "3 files +40 -3". */
export function formatChanges({ fileCount, addedLines, removedLines }: ChangeSummary): string {
	return fileCount === 0
		? "no changes"
		: `${fileCount} file${fileCount > 1 ? "s" : ""} +${addedLines} -${removedLines}`;
}

export const formatCheckStatus = ({ status }: Pick<CheckResult, "status">): string =>
	`check ${status === "timedOut" ? "timed out" : status}`;

/** Returns one line on how the task stands: its reason, else its result, else its options. */
export function formatTaskDetail({ state, reason, workspace, changes, check, after, inPlace }: Task): string {
	if (reason) return reason.text;
	const result = state === "done" ? [changes && formatChanges(changes), check && formatCheckStatus(check)] : [];
	const dependency = state === "queued" && after !== null && `after ${after}`;
	return [workspace?.branch, inPlace && "in place", dependency, ...result].filter(Boolean).join(", ");
}

const formatSendCommand = (sessionName: string): string => `${formatShellCommand(["send", sessionName])} <answer>`;

/** Returns the arguments of the companion command that answers the session's open dialog, if one can. */
export function getDialogCommand({ name, result }: ListedSession): string | undefined {
	const what = result?.kind === "asking" && result.decision.code === "asking" && result.decision.what;
	if (what === "approval" || what === "plan") return formatShellCommand(["approve", name]);
	return what === "question" ? formatSendCommand(name) : undefined;
}

/** Returns the arguments of the companion command that deals with a task that needs the user. */
export function getNextCommand(task: Task, session: ListedSession | undefined): string | undefined {
	const { id, state, reason } = task;
	if (state === "failed" || state === "cancelled") return `task retry ${id}`;
	if (state !== "asking") return undefined;
	if (reason?.kind === "stopped" || reason?.kind === "blocked") return formatShellCommand(["up", task.repository]);
	if (reason?.kind === "question") return formatSendCommand(getSessionName(task));
	return (session && getDialogCommand(session)) ?? `work ${id}`;
}

/** Returns the documented form of a task, for `task list --json`. */
export function convertToPublicTask(task: Task): object {
	const { id, repository, prompt, state, after, inPlace, reason, workspace, lastAnswer, changes, check } = task;
	return {
		id,
		repository,
		prompt,
		state,
		branch: workspace?.branch ?? null,
		worktree: workspace?.worktree ?? null,
		after,
		inPlace,
		reason,
		createdAt: formatIsoTime(task.createdAt),
		startedAt: formatIsoTime(task.startedAt),
		endedAt: formatIsoTime(task.endedAt),
		sessionId: task.sessions.at(-1)?.id ?? null,
		lastAnswer,
		changes,
		check: check?.status ?? null,
	};
}
