// What a task changed: its commits, its uncommitted edits and its new files, against the content before it.

import { existsSync } from "node:fs";
import { formatShellCommand } from "../shell";
import type { ChangeSummary, GitSnapshot, Task } from "../store/task";
import { createGitSnapshot, hasObject, runGit } from "./git";
import { getTaskTitle, isOpen } from "./task";

const MAX_DIFF_BYTES = 2_000_000;
/** Plumbing, so that the user's diff settings and external diff programs do not apply. */
const DIFF_COMMAND = ["diff-tree", "-r", "--find-renames"];

export interface TaskDiff {
	/** A unified diff. */
	patch: string;
	/** `patch` was cut at 2 MB. */
	isTruncated: boolean;
	changes: ChangeSummary;
}

/** Returns the content of the task's worktree, or the stored result if that is gone or the checkout has moved on. */
export async function findResult(task: Task): Promise<GitSnapshot | null> {
	const { workspace, result, repositoryPath } = task;
	if (!workspace?.isReady) return null;
	const isCurrent = workspace.worktree ? existsSync(workspace.worktree) : isOpen(task);
	if (isCurrent) return createGitSnapshot(workspace.worktree ?? repositoryPath);
	return result && (await hasObject(repositoryPath, result.tree)) ? result : null;
}

/** git's garbage collection removes an unreferenced tree after two weeks, and the base commit then replaces it. */
async function getBaseTree(repositoryPath: string, base: GitSnapshot): Promise<string> {
	return (await hasObject(repositoryPath, base.tree)) ? base.tree : base.commit;
}

export async function summarizeChanges(
	repositoryPath: string,
	base: GitSnapshot,
	result: GitSnapshot,
): Promise<ChangeSummary> {
	const trees = [await getBaseTree(repositoryPath, base), result.tree];
	const rows = (await runGit(repositoryPath, [...DIFF_COMMAND, "--numstat", ...trees])).split("\n").filter(Boolean);
	// A binary file has "-" in both columns.
	const sumColumn = (index: number) => rows.reduce((sum, row) => sum + (Number(row.split("\t")[index]) || 0), 0);
	return { fileCount: rows.length, addedLines: sumColumn(0), removedLines: sumColumn(1) };
}

/** Returns null before the task has started, outside git, and once its result no longer exists. */
export async function readTaskDiff(task: Task): Promise<TaskDiff | null> {
	const { repositoryPath, workspace } = task;
	const result = await findResult(task);
	if (!result || !workspace?.base) return null;
	const args = [...DIFF_COMMAND, "--patch", await getBaseTree(repositoryPath, workspace.base), result.tree];
	const output = Buffer.from(await runGit(repositoryPath, args, { maxBytes: MAX_DIFF_BYTES }));
	const isTruncated = output.length > MAX_DIFF_BYTES;
	const patch = output.toString("utf8", 0, MAX_DIFF_BYTES);
	return { patch, isTruncated, changes: await summarizeChanges(repositoryPath, workspace.base, result) };
}

/** Returns the shell commands that commit a worktree's changes and merge its branch, if there is a result to take. */
export function listMergeCommands(task: Task, diff: TaskDiff | null): string[] {
	const { worktree, branch } = task.workspace ?? {};
	if (!worktree || !branch || !diff?.patch || task.state === "running" || !existsSync(worktree)) return [];
	return [
		["git", "-C", worktree, "add", "--all"],
		["git", "-C", worktree, "commit", "-m", getTaskTitle(task)],
		["git", "-C", task.repositoryPath, "merge", branch],
	].map(formatShellCommand);
}
