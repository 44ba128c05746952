// Creates and removes a task's git worktree and branch.

import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { UserError } from "../errors";
import { resolveRealPath } from "../launch/config";
import { formatPath, getAgentDirectory } from "../registry/omp-directories";
import { formatShellCommand } from "../shell";
import { createPrivateDirectory } from "../store/files";
import type { GitSnapshot, Task, Workspace } from "../store/task";
import { truncateLine } from "../text";
import { findResult } from "./diff";
import { createGitSnapshot, findHeadCommit, hasObject, queryGit, runGit } from "./git";
import { listUniqueIgnoredPaths } from "./ignored-files";
import { createSlug, getTaskTitle } from "./task";

/** Outside the data directory, so that deleting that directory loses no work. */
const getWorktreesDirectory = (): string => join(getAgentDirectory(), "auto-resume-worktrees");

export const isInTaskWorktree = (path: string): boolean =>
	path.startsWith(resolveRealPath(getWorktreesDirectory()) + sep);

const hasBranch = (directory: string, branch: string): Promise<boolean> => hasObject(directory, `refs/heads/${branch}`);

/** Returns the commit at HEAD. Throws if a worktree cannot be created from `repositoryPath`. */
export async function requireHeadCommit(repositoryPath: string): Promise<string> {
	const commit = await findHeadCommit(repositoryPath);
	if (commit) return commit;
	const problem = `${formatPath(repositoryPath)} is not a git repository with a commit`;
	throw new UserError(`${problem}, so a task cannot have a worktree there. Commit first, or use --in-place.`);
}

async function findBase({ repositoryPath }: Task, dependency: Task | undefined): Promise<GitSnapshot> {
	const commit = await requireHeadCommit(repositoryPath);
	if (!dependency) return { commit, tree: (await runGit(repositoryPath, ["rev-parse", `${commit}^{tree}`])).trim() };
	const result = await findResult(dependency);
	if (result) return result;
	throw new UserError(`The result of task ${dependency.id}, from which it continues, no longer exists.`);
}

/** Chooses an unused branch and directory, and creates neither. The caller stores them first, to survive a crash. */
export async function planWorkspace(task: Task, dependency: Task | undefined): Promise<Workspace> {
	const { id, repository, repositoryPath } = task;
	if (task.inPlace) {
		const base = await createGitSnapshot(repositoryPath);
		return { directory: repositoryPath, worktree: null, branch: null, base, isReady: true };
	}
	const base = await findBase(task, dependency);
	const prefix = (await queryGit(repositoryPath, ["rev-parse", "--show-prefix"])) ?? "";
	// git cannot have both a branch "task" and branches below "task/".
	const namespace = (await hasBranch(repositoryPath, "task")) ? "task-" : "task/";
	createPrivateDirectory(getWorktreesDirectory());
	for (let index = 1; ; index++) {
		const joinName = (...parts: unknown[]) => [...parts, index > 1 && index].filter(Boolean).join("-");
		const branch = namespace + joinName(id, createSlug(getTaskTitle(task)));
		const worktree = join(resolveRealPath(getWorktreesDirectory()), joinName(createSlug(repository), id));
		if (existsSync(worktree) || (await hasBranch(repositoryPath, branch))) continue;
		return { directory: resolve(worktree, prefix), worktree, branch, base, isReady: false };
	}
}

/** `omp worktree add` also clones ignored files such as node_modules, at the cost of starting omp. */
async function addWorktree(repositoryPath: string, worktree: string, branch: string, commit: string): Promise<void> {
	const listIgnored = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", ":/"];
	const args = ["worktree", "add", "--quiet", "-B", branch, worktree, commit];
	if (!(await queryGit(repositoryPath, listIgnored))) return void (await runGit(repositoryPath, args));
	const child = Bun.spawn(["omp", ...args, "--cwd", repositoryPath], {
		// Bun would load a bunfig.toml from the repository.
		cwd: getAgentDirectory(),
		env: process.env,
		stdio: ["ignore", "ignore", "pipe"],
	});
	const [stderr, exitCode] = await Promise.all([new Response(child.stderr).text(), child.exited]);
	if (exitCode !== 0) throw new UserError(`omp worktree add failed: ${stderr.trim() || `exit code ${exitCode}`}`);
}

/** Creates the worktree that `planWorkspace` chose, in place of any partial one that a crash left. */
export async function createWorktree(repositoryPath: string, workspace: Workspace): Promise<void> {
	const { directory, worktree, branch, base, isReady } = workspace;
	if (isReady || !worktree || !branch || !base) return;
	rmSync(worktree, { recursive: true, force: true });
	await queryGit(repositoryPath, ["worktree", "remove", "--force", "--force", worktree]);
	await addWorktree(repositoryPath, worktree, branch, base.commit);
	// A dependency's uncommitted changes are uncommitted here too.
	await runGit(worktree, ["read-tree", "--reset", "-u", base.tree]);
	await runGit(worktree, ["reset", "--quiet"]);
	mkdirSync(directory, { recursive: true });
}

/** Whether `worktree` has no uncommitted change, and its commits are on a branch. */
async function isWorktreeClean(worktree: string): Promise<boolean> {
	const status = await queryGit(worktree, ["status", "--porcelain", "--untracked-files=normal"]);
	return status === "" && (await queryGit(worktree, ["rev-list", "-1", "HEAD", "--not", "--branches"])) === "";
}

/** Describes what removing `worktree` would lose. Returns undefined if that is nothing. */
async function describeUnsavedContent(worktree: string, repositoryPath: string): Promise<string | undefined> {
	if (!existsSync(worktree)) return undefined;
	if (!(await isWorktreeClean(worktree))) return "changes";
	const paths = await listUniqueIgnoredPaths(worktree, repositoryPath);
	return paths.length > 0
		? `ignored files that are not in the checkout (${truncateLine(paths.join(", "))})`
		: undefined;
}

/** Removes the worktree and the branch, unless they hold changes. Returns a sentence on each one that it keeps. */
export async function removeWorktree({ repositoryPath, workspace }: Task): Promise<string[]> {
	if (!workspace?.worktree || !workspace.branch) return [];
	const { worktree, branch } = workspace;
	const formatGit = (...args: string[]) => formatShellCommand(["git", "-C", repositoryPath, ...args]);
	const unsavedContent = await describeUnsavedContent(worktree, repositoryPath);
	if (!unsavedContent) await queryGit(repositoryPath, ["worktree", "remove", worktree]);
	if (existsSync(worktree)) {
		const commands = `${formatGit("worktree", "remove", "--force", worktree)} && ${formatGit("branch", "-D", branch)}`;
		return [`Its worktree holds ${unsavedContent ?? "changes"}, so it was kept. To discard them: ${commands}`];
	}
	// Without -D, git deletes only a branch that is merged.
	await queryGit(repositoryPath, ["branch", "--delete", branch]);
	if (!(await hasBranch(repositoryPath, branch))) return [];
	return [`Its branch is not merged, so it was kept. To discard it: ${formatGit("branch", "-D", branch)}`];
}
