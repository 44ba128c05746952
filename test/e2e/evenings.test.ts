// Follows docs/launching.md, with no command that is not documented.

import { expect } from "vitest";
import { HOUR } from "../../time";
import {
	createBashCall,
	createHangingReply,
	createPendingResponse,
	getOutputLines,
	waitForStates,
} from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const needs = [TMUX];

async function writeTask(testEnv, text, ...args) {
	testEnv.write("typed", text);
	return testEnv.startCli(["prompt", ...args], { env: { EDITOR: `cp ${testEnv.home}/typed` } }).done;
}

const countOccurrences = (request, text) => JSON.stringify(JSON.parse(request.body).messages).split(text).length - 1;

scenario("two evenings and a reboot, with three repositories", { needs }, async (testEnv, api) => {
	const names = ["billing", "docs", "search"];
	const findLastRequestWith = text => api.succeeded.findLast(request => countOccurrences(request, text) > 0);
	for (const name of names) testEnv.write(`code/${name}/.git/HEAD`, "");
	await testEnv.runCli("init", "--defaults", "~/code");
	for (const name of names) await writeTask(testEnv, `Monday in ${name}`, name);

	// The first evening: docs finishes, search is mid-turn and billing waits when the power goes.
	const longTurn = createHangingReply("echo indexed");
	api.reply = request => (countOccurrences(request, "Monday in search") ? longTurn() : ["DONE"]);
	expect(await getOutputLines(testEnv, "up", "docs", "search")).toEqual(
		["docs", "search"].map(name => `${name}: started, with its first prompt`),
	);
	await waitForStates(testEnv, "docs idle, search working");
	await waitUntil(() => api.succeeded.length === 3);
	api.limit(3 * HOUR);
	expect(await getOutputLines(testEnv, "up", "billing")).toEqual(["billing: started, with its first prompt"]);
	await waitForStates(testEnv, "billing waiting, docs idle, search working");
	await testEnv.killTmux();

	testEnv.advanceClock(4 * HOUR);
	api.reply = () => ["DONE"];
	expect(await getOutputLines(testEnv, "up")).toEqual([
		"billing: reopened, with its wait",
		"docs: reopened",
		"search: reopened, and continuing where it was cut off",
	]);
	await waitForStates(testEnv, "billing idle, docs idle, search idle");
	expect(api.succeeded).toHaveLength(5);

	// The second evening: each gets a new prompt, while idle, working and waiting.
	testEnv.advanceClock(20 * HOUR);
	const release = Promise.withResolvers();
	api.reply = request => (countOccurrences(request, "A long job") ? createPendingResponse(release.promise) : ["DONE"]);
	await testEnv.runCli("send", "search", "A long job");
	for (const name of names) await writeTask(testEnv, `Tuesday in ${name}`, name);
	expect(await getOutputLines(testEnv, "up", "docs", "search")).toEqual([
		"docs: already running; its new prompt was sent",
		"search: already running; its new prompt is queued for after the current run",
	]);
	expect(findLastRequestWith("Tuesday in search")).toBeUndefined();
	release.resolve();
	await waitUntil(() => findLastRequestWith("Tuesday in search"));
	await waitForStates(testEnv, "billing idle, docs idle, search idle");
	api.limit(HOUR);
	expect(await getOutputLines(testEnv, "send", "billing", "One more thing")).toEqual([
		expect.stringMatching(/Delivered\. Claude 5 Hour limit reached/),
	]);
	await waitForStates(testEnv, "billing waiting, docs idle, search idle");
	expect(await getOutputLines(testEnv, "up")).toEqual([
		"billing: already running; its new prompt is queued for after the wait",
		"docs: already running",
		"search: already running",
	]);

	// What the systemd unit does at a reboot.
	expect(await getOutputLines(testEnv, "down", "--yes")).toEqual(names.map(name => `${name}: ended`));
	testEnv.advanceClock(2 * HOUR);
	await testEnv.runCli("up", "billing");
	await waitUntil(() => findLastRequestWith("Tuesday in billing"));
	await waitForTicks();
	for (const name of names) {
		const last = findLastRequestWith(`Tuesday in ${name}`);
		expect([countOccurrences(last, `Monday in ${name}`), countOccurrences(last, `Tuesday in ${name}`)], name).toEqual([
			1, 1,
		]);
	}

	// The first evening's prompt is new again, after another.
	await writeTask(testEnv, "Monday in billing", "billing");
	expect(await getOutputLines(testEnv, "up", "billing")).toEqual([
		expect.stringContaining("already running; its new prompt"),
	]);
	await waitUntil(() => countOccurrences(api.succeeded.at(-1), "Monday in billing") === 2);
});

for (const [cause, end] of [
	["down", testEnv => testEnv.runCli("down", "--yes")],
	["a power failure", testEnv => testEnv.killTmux()],
]) {
	scenario(
		`a prompt that is queued behind work survives ${cause}, and runs after it`,
		{ needs },
		async (testEnv, api) => {
			await testEnv.runCli("add", ".");
			await writeTask(testEnv, "Monday's task", "project");
			api.reply = createHangingReply("echo begun");
			await testEnv.runCli("up");
			await waitUntil(() => api.succeeded.length === 2);
			await writeTask(testEnv, "Tuesday's task", "project");
			expect(await getOutputLines(testEnv, "up")).toEqual([
				expect.stringContaining("queued for after the current run"),
			]);

			await end(testEnv);
			api.reply = () => ["DONE"];
			expect(await getOutputLines(testEnv, "up")).toEqual(["project: reopened, and continuing where it was cut off"]);
			await waitUntil(() => api.succeeded.length === 4);
			await waitForStates(testEnv, "project idle");
			await waitForTicks();
			expect(api.succeeded.map(request => countOccurrences(request, "Tuesday's task"))).toEqual([0, 0, 0, 1]);
			const log = (await testEnv.runCli("log")).stdout;
			expect(log).toContain("Continuing the run that was cut off");
			expect(log).not.toMatch(/not sent|Send a message/);
		},
	);
}

scenario(
	"a goal is delivered once, again with --fresh, and continues after a reopening",
	{ needs },
	async (testEnv, api) => {
		await testEnv.runCli("add", ".");
		const goal = "--all tests pass;\nthen stop";
		await writeTask(testEnv, goal, "project", "--goal");
		expect(await writeTask(testEnv, "Begin", "project")).toMatchObject({
			code: 2,
			stderr: expect.stringContaining("has a goal"),
		});
		for (const verb of ["up", "down"]) expect((await testEnv.runCli(verb, "projet")).code).toBe(2);

		api.limit(HOUR);
		expect(await getOutputLines(testEnv, "up")).toEqual(["project: started, with its goal"]);
		await waitForStates(testEnv, "project waiting");
		const [{ id, tmux }] = await testEnv.listSessions();
		expect(countOccurrences(api.requests[0], "all tests pass;")).toBeGreaterThan(0);
		expect(testEnv.runTmux("capture-pane", "-p", "-t", tmux.pane)).toMatch(/goal/i);
		expect(await getOutputLines(testEnv, "up")).toEqual(["project: already running"]);

		await writeTask(testEnv, "A second goal", "project", "--goal");
		expect(await getOutputLines(testEnv, "up")).toEqual([
			"project: already running; its new goal is queued for after the wait",
		]);
		await testEnv.runCli("down", "project", "--yes");
		expect(await getOutputLines(testEnv, "up", "--fresh", "project")).toEqual([
			expect.stringContaining(`omp --resume ${id}`),
		]);
		await waitForStates(testEnv, "project waiting");
		expect(countOccurrences(api.requests.at(-1), "A second goal")).toBeGreaterThan(0);
		expect(await getOutputLines(testEnv, "up")).toEqual(["project: already running"]);

		// Only an active goal makes omp send another request after a response. That request stays pending until omp is killed.
		for (const end of [() => testEnv.killTmux(), () => testEnv.runCli("down", "--yes"), () => testEnv.killTmux()]) {
			await end();
			testEnv.advanceClock(2 * HOUR);
			const responses = [[createBashCall("true")], ["One step is done."]];
			const expectedRequestCount = api.requests.length + responses.length + 1;
			api.reply = () => responses.shift() ?? createPendingResponse();
			expect(await testEnv.runCli("up")).toMatchObject({ code: 0, stderr: "" });
			await waitUntil(() => api.requests.length === expectedRequestCount);
		}
	},
);

scenario(
	"a goal continues although the resume is due before omp has finished starting",
	{ needs },
	async (testEnv, api) => {
		await testEnv.runCli("add", ".");
		await writeTask(testEnv, "All tests pass", "project", "--goal");
		api.limit(HOUR);
		await testEnv.runCli("up");
		await waitForStates(testEnv, "project waiting");
		await waitForTicks();
		await testEnv.runCli("down", "--yes");

		// omp restores a goal only once every extension has started.
		testEnv.write(
			".omp/agent/extensions/slow.ts",
			`export default pi => pi.on("session_start", () => Bun.sleep(4000));`,
		);
		testEnv.advanceClock(2 * HOUR);
		const responses = [[createBashCall("true")], ["One step is done."]];
		api.reply = () => responses.shift() ?? createPendingResponse();
		await testEnv.runCli("up");
		await waitUntil(() => api.succeeded.length === 3);
	},
);

scenario(
	"a goal starts in a running session, after the current work and a restart",
	{ needs },
	async (testEnv, api) => {
		await testEnv.runCli("add", ".");
		await writeTask(testEnv, "Begin", "project");
		api.limit(HOUR);
		await testEnv.runCli("up");
		await waitForStates(testEnv, "project waiting");
		const [{ id }] = await testEnv.listSessions();
		await writeTask(testEnv, "", "project");
		await writeTask(testEnv, "All tests pass", "project", "--goal");
		expect((await testEnv.runCli("up")).stdout).toContain("its new goal is queued");
		await testEnv.runCli("down", "--yes");

		testEnv.advanceClock(2 * HOUR);
		// Only an active goal makes omp send a request after the last of these responses.
		const responses = [["The prompt is done."], [createBashCall("true")], ["One step is done."]];
		api.reply = () => responses.shift() ?? createPendingResponse();
		await testEnv.runCli("up");
		await waitUntil(() => api.succeeded.length === 4);
		expect(api.succeeded.map(({ body }) => body.includes("All tests pass"))).toEqual([false, true, true, true]);
		expect(await testEnv.listSessions()).toMatchObject([{ id }]);
	},
);
