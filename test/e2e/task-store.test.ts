import { Database } from "bun:sqlite";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { pollUntil } from "../../async";
import { runCheck } from "../../tasks/check";
import { addTasks, moveTask, removeTask, retryTask } from "../../tasks/commands";
import { readTaskDiff } from "../../tasks/diff";
import { acquireRunnerLock, isRunnerAlive } from "../../tasks/runner-lock";
import { editBacklog, getTask, readBacklog } from "../../tasks/store";
import { createWorktree, planWorkspace } from "../../tasks/worktree";
import { commitAll, createRepository, getCheckoutState, runGit, writeFiles } from "../support/git";
import { createTempDirectory } from "../unit/helpers";

let home = "";
let repository = {};
let databasePath = "";

beforeEach(() => {
	home = createTempDirectory();
	vi.stubEnv("PI_CODING_AGENT_DIR", join(home, "agent"));
	vi.stubEnv("OMP_PROFILE", "");
	repository = { name: "billing", path: createRepository(join(home, "billing")) };
	databasePath = join(home, "agent/auto-resume/tasks.db");
	return () => vi.unstubAllEnvs();
});

const listStates = () => readBacklog().tasks.map(({ id, state }) => `${id} ${state}`);
const updateTask = (id, fields) => editBacklog(database => database.saveTask({ ...database.findTask(id), ...fields }));

async function prepareTask(prompt, options) {
	const [task] = await addTasks(repository, [prompt], options);
	const workspace = await planWorkspace(task, task.after && getTask(task.after));
	await createWorktree(repository.path, workspace);
	updateTask(task.id, { state: "done", workspace: { ...workspace, isReady: true } });
	return getTask(task.id);
}

describe("the store", () => {
	test("is not created by a read, and is private", async () => {
		expect(readBacklog().tasks).toEqual([]);
		expect(existsSync(databasePath)).toBe(false);
		await addTasks(repository, ["A"]);
		expect(statSync(databasePath).mode & 0o777).toBe(0o600);
	});

	test("adds nothing on bad input", async () => {
		await addTasks(repository, ["A"]);
		await expect(addTasks(repository, ["B", " "])).rejects.toThrow("is empty");
		await expect(addTasks(repository, ["x".repeat(1_000_001)])).rejects.toThrow("limit of 1 MB");
		await expect(addTasks(repository, ["B"], { after: 7 })).rejects.toThrow("No task has the id 7");
		await expect(addTasks(repository, ["B"], { after: 1, inPlace: true })).rejects.toThrow("in its worktree");
		await expect(addTasks({ ...repository, name: "web" }, ["B"], { after: 1 })).rejects.toThrow("belongs to billing");
		await expect(addTasks({ name: "home", path: home }, ["B"])).rejects.toThrow("not a git repository");
		expect(listStates()).toEqual(["1 queued"]);
	});

	test("moves a task among its own repository's, and never reuses an id", async () => {
		await addTasks(repository, ["A", "B"]);
		await addTasks({ ...repository, name: "web" }, ["C"]);
		await addTasks(repository, ["D", "E"]);
		expect([moveTask(4, 1), moveTask(1, 99)]).toEqual([1, 4]);
		await removeTask(5);
		await addTasks(repository, ["F"]);
		expect(readBacklog().tasks.map(({ id }) => id)).toEqual([4, 2, 3, 1, 6]);
	});

	test("skips the dependents of a failed task, and a retry brings them back", async () => {
		await addTasks(repository, ["A", "B"]);
		await addTasks(repository, ["C"], { after: 1 });
		await addTasks(repository, ["D"], { after: 3 });
		updateTask(1, { state: "failed" });
		expect(listStates()).toEqual(["1 failed", "2 queued", "3 skipped", "4 skipped"]);
		expect(getTask(3).reason.text).toBe("It depends on task 1, which failed.");
		await expect(removeTask(1)).rejects.toThrow("dependency of task 3");
		await expect(retryTask(2)).rejects.toThrow("nothing to retry");
		expect((await retryTask(4)).map(({ id }) => id)).toEqual([1, 3, 4]);
		expect(listStates()).toEqual(["1 queued", "2 queued", "3 queued", "4 queued"]);
	});

	test("reports a later or damaged file, and does not write to it", async () => {
		await addTasks(repository, ["A"]);
		using database = new Database(databasePath);
		database.run("PRAGMA user_version = 2");
		const laterContent = readFileSync(databasePath);
		await expect(addTasks(repository, ["B"])).rejects.toThrow("from a later release");
		expect(readFileSync(databasePath)).toEqual(laterContent);
		writeFileSync(databasePath, "not a database");
		await expect(addTasks(repository, ["B"])).rejects.toThrow(/tasks\.db: it is damaged/);
		expect(readFileSync(databasePath, "utf8")).toBe("not a database");
	});

	test("admits one runner", () => {
		{
			using lock = acquireRunnerLock(0);
			expect([lock !== undefined, isRunnerAlive(), acquireRunnerLock(0)]).toEqual([true, true, undefined]);
		}
		expect(isRunnerAlive()).toBe(false);
	});
});

describe("a worktree", () => {
	test("starts from HEAD, and its diff has commits, edits and new files", async () => {
		writeFiles(repository.path, { "readme.txt": "uncommitted\n", "notes.txt": "untracked\n" });
		const before = getCheckoutState(repository.path);
		const task = await prepareTask("Fix the café's rounding!\nDetails");
		const { directory, branch } = task.workspace;
		expect(branch).toBe("task/1-fix-the-cafe-s-rounding");
		expect(runGit(directory, "status", "--short", "--branch")).toBe(`## ${branch}`);
		writeFiles(directory, { "committed.txt": "a\n" });
		commitAll(directory);
		writeFiles(directory, { "readme.txt": "two\n", "new.txt": "b\nc\n" });
		runGit(directory, "init", "nested");
		const { patch, changes } = await readTaskDiff(task);
		expect(changes).toEqual({ fileCount: 3, addedLines: 4, removedLines: 1 });
		expect(patch).toContain("-one\n+two\n");
		expect(runGit(directory, "diff", "--cached")).toBe("");
		expect(getCheckoutState(repository.path)).toBe(before);
	});

	test("continues from a dependency's uncommitted changes, which its diff leaves out", async () => {
		const first = await prepareTask("A");
		writeFiles(first.workspace.directory, { "readme.txt": "two\n", "first.txt": "a\n" });
		const second = await prepareTask("B", { after: first.id });
		expect(runGit(second.workspace.directory, "status", "--short")).toBe(" M readme.txt\n?? first.txt");
		writeFiles(second.workspace.directory, { "second.txt": "b\n" });
		expect((await readTaskDiff(second)).changes).toEqual({ fileCount: 1, addedLines: 1, removedLines: 0 });
	});

	test("avoids a branch that exists, keeps the subdirectory, and replaces a partial worktree", async () => {
		runGit(repository.path, "branch", "task/1-a");
		mkdirSync(join(repository.path, "api"));
		const [task] = await addTasks({ name: "api", path: join(repository.path, "api") }, ["A"]);
		const workspace = await planWorkspace(task, undefined);
		await createWorktree(task.repositoryPath, workspace);
		await createWorktree(task.repositoryPath, workspace);
		expect(workspace.directory).toBe(join(workspace.worktree, "api"));
		expect(runGit(workspace.directory, "branch", "--show-current")).toBe("task/1-a-2");
	});

	test("is removed with its task only if that loses nothing", async () => {
		const tasks = [];
		for (const prompt of ["clean", "edited", "committed", "detached"]) tasks.push(await prepareTask(prompt));
		const [, edited, committed, detached] = tasks.map(task => task.workspace.worktree);
		runGit(repository.path, "config", "status.showUntrackedFiles", "no");
		for (const directory of [edited, committed, detached]) writeFiles(directory, { "new.txt": directory });
		commitAll(committed);
		runGit(detached, "switch", "--detach");
		commitAll(detached);
		const notes = [];
		for (const { id } of tasks) notes.push((await removeTask(id)).join());
		const keptWorktree = expect.stringContaining("worktree holds changes");
		expect(notes).toEqual(["", keptWorktree, expect.stringContaining("branch is not merged"), keptWorktree]);
		expect(tasks.map(task => existsSync(task.workspace.worktree))).toEqual([false, true, false, true]);
		expect(runGit(repository.path, "branch", "--list", "task/1-*", "task/3-*").trim()).toBe("task/3-committed");
	});

	test.each([
		["a new file", { "out/report.csv": "a" }, "out/"],
		["an edited copy", { ".env": "KEY=2" }, ".env"],
		["a new file beside a copy", { "vendor/lib.txt": "lib", "vendor/patch.txt": "a" }, "vendor/"],
		["copies", { ".env": "KEY=1", "vendor/lib.txt": "lib" }, undefined],
		["caches", { "web/node_modules/a.js": "a", "out/CACHEDIR.TAG": "", "out/a.o": "a" }, undefined],
	])("whose ignored files are %s is removed only if that loses nothing", async (_, files, keptPath) => {
		const { id, workspace } = await prepareTask("A");
		const excludes = "out\n.env\nvendor\nnode_modules\n";
		writeFiles(repository.path, { ".git/info/exclude": excludes, ".env": "KEY=1", "vendor/lib.txt": "lib" });
		for (const [path, text] of Object.entries(files)) await Bun.write(join(workspace.worktree, path), text);
		expect(await removeTask(id)).toEqual(keptPath ? [expect.stringContaining(`the checkout (${keptPath})`)] : []);
		expect(existsSync(workspace.worktree)).toBe(keptPath !== undefined);
	});

	test("has a long diff cut", async () => {
		const task = await prepareTask("A");
		writeFiles(task.workspace.directory, { "large.txt": `${"x".repeat(99)}\n`.repeat(50_000) });
		expect(await readTaskDiff(task)).toMatchObject({ isTruncated: true, changes: { addedLines: 50_000 } });
	});
});

describe("a check", () => {
	test("gives its exit code and the end of its output, in order", async () => {
		const command = "seq 100000; pwd >&2; echo last; exit 3";
		const result = await runCheck({ command, directory: home, timeoutMs: 60_000 });
		expect(result).toMatchObject({ status: "failed", exitCode: 3 });
		expect(result.output).toHaveLength(4000);
		expect(result.output.endsWith(`100000\n${home}\nlast`)).toBe(true);
	});

	test("times out, and its children are killed", async () => {
		const { status, output } = await runCheck({
			command: "sleep 600 & echo $!; wait",
			directory: home,
			timeoutMs: 2000,
		});
		expect([status, output]).toEqual(["timedOut", expect.stringMatching(/^\d+$/)]);
		const isGone = () =>
			!/^[^Z]/.test(Bun.spawnSync(["ps", "-o", "stat=", "-p", output]).stdout.toString()) || undefined;
		expect(await pollUntil(isGone, { timeoutMs: 10_000, intervalMs: 50 })).toBe(true);
	});
});
