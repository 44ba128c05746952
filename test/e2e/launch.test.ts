import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { formatAttachCommand } from "../../launch/tmux";
import { HOUR } from "../../time";
import { CONFIG, configureRepositories, getCliCommand, omitPreflight } from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const needs = [TMUX];
const listTmuxSessions = testEnv => testEnv.runTmux("list-sessions", "-F#{session_name}").split("\n").filter(Boolean);
const getSortedStates = async testEnv =>
	(await testEnv.listSessions())
		.map(({ state }) => state)
		.sort()
		.join();

for (const [signal, cause] of [
	["SIGKILL", "a power failure"],
	["SIGHUP", "the server being killed"],
]) {
	scenario(`up, a block, ${cause}, up again and the resume`, { needs }, async (testEnv, api) => {
		const unusualName = `-a "b" $(touch pwned) #(touch pwned) c.d:e 日本語;`;
		configureRepositories(testEnv, [
			{ path: unusualName, prompt: `--${unusualName}\nsecond line;` },
			{ path: "plain", prompt: "@file /help", args: ["--append-system-prompt", "Be brief;"] },
		]);
		api.limit(HOUR);
		expect(await testEnv.runCli("up")).toMatchObject({ code: 0, stderr: "" });
		await waitUntil(async () => (await getSortedStates(testEnv)) === "waiting,waiting");
		expect((await testEnv.runCli("up")).stdout.match(/already running/g)).toHaveLength(2);
		expect((await testEnv.listSessions()).map(({ name, cwd }) => [name, cwd])).toEqual(
			[unusualName, "plain"].map(name => [name, join(testEnv.home, name)]),
		);
		expect((await testEnv.runCli("status")).stdout).toMatch(/ t +plain .*waiting/);
		expect(api.requests).toHaveLength(2);

		await testEnv.killTmux(signal);
		expect(await getSortedStates(testEnv)).toBe("stopped,stopped");
		testEnv.advanceClock(9 * HOUR);
		expect((await testEnv.runCli("up")).stdout.match(/reopened, with its wait/g)).toHaveLength(2);
		await waitUntil(async () => (await getSortedStates(testEnv)) === "idle,idle" && api.succeeded.length === 2);
		const bodies = api.succeeded.map(request => request.body);
		expect(bodies.filter(body => body.includes(JSON.stringify(`--${unusualName}\nsecond line;`)))).toHaveLength(1);
		expect(bodies.filter(body => body.includes("@file /help") && body.includes("Be brief;"))).toHaveLength(1);
		expect([unusualName, "project", "."].filter(dir => existsSync(join(testEnv.home, dir, "pwned")))).toEqual([]);
	});
}

scenario(
	"two ups at once start one session, and its first prompt is delivered once, even after down",
	{ needs },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "one", prompt: "Begin" }]);
		testEnv.runTmux("new-session", "-d", "-s", "omp-one", "sleep", "600");
		await Promise.all([testEnv.runCli("up"), testEnv.runCli("up")]);
		await waitUntil(async () => api.succeeded.length && (await getSortedStates(testEnv)) === "idle");
		const [{ id }] = await testEnv.listSessions();
		expect(listTmuxSessions(testEnv)).toHaveLength(2);

		expect(await testEnv.runCli("down")).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
		const terminal = testEnv.startTerminal(getCliCommand(testEnv, "down"));
		await terminal.waitForText(/End one\?/);
		terminal.press("y");
		await waitUntil(
			async () => (await getSortedStates(testEnv)) === "" && listTmuxSessions(testEnv).join() === "omp-one",
		);

		expect(omitPreflight((await testEnv.runCli("up")).stdout)).toBe("one: reopened\n");
		await waitForTicks();
		expect([api.requests.length, (await testEnv.listSessions())[0].id]).toEqual([1, id]);
		expect((await testEnv.runCli("down", "--yes")).code).toBe(0);
		await testEnv.runCli("up", "--fresh");
		await waitUntil(() => api.requests.length === 2);
	},
);

scenario("one repository that cannot start does not stop the others, and says why", { needs }, async testEnv => {
	configureRepositories(testEnv, [{ path: "good" }, { path: "bad", args: ["--no-such-flag"] }]);
	const { code, stdout, stderr } = await testEnv.runCli("up");
	expect([code, omitPreflight(stdout)]).toEqual([1, "good: started\n"]);
	expect(stderr).toMatch(/^bad: omp exited as it started.*no-such-flag/);
	expect(listTmuxSessions(testEnv)).toEqual(["omp-good"]);
});

scenario("work creates, attaches, offers a picker, and switches from inside tmux", { needs }, async testEnv => {
	const startOutsideTmux = (...args) =>
		testEnv.startTerminal(["-u", "TMUX", ...getCliCommand(testEnv, "work", ...args)]);
	const getAttachedSessions = () =>
		testEnv.runTmux("list-clients", "-F#{session_name}").split("\n").filter(Boolean).sort().join();
	await startOutsideTmux("--", "--model", "opus").waitForText(/Opus/);
	await startOutsideTmux().waitForText(/Opus/);
	expect(getAttachedSessions()).toBe("omp-project,omp-project");
	testEnv.runTmux("detach-client", "-s", "omp-project");

	expect((await testEnv.runCli("work", "review")).stdout).toContain("review is running");
	expect(await testEnv.runCli("work")).toMatchObject({ code: 2, stderr: expect.stringContaining("project, review") });
	const picker = startOutsideTmux();
	await picker.waitForText(/Which session\?.*project.*review/s);
	picker.press("Down", "Enter");
	await waitUntil(() => getAttachedSessions() === "omp-review");

	testEnv.runTmux("new-window", "-t", "omp-review:", "-c", testEnv.cwd, ...getCliCommand(testEnv, "work", "project"));
	await waitUntil(() => getAttachedSessions() === "omp-project");
});

scenario("the init wizard adds the repositories that are left ticked", { needs }, async testEnv => {
	for (const name of ["first", "second"]) testEnv.write(`code/${name}/.git/HEAD`, "");
	const wizard = testEnv.startTerminal(getCliCommand(testEnv, "init"));
	await wizard.waitForText(/Which directories.*~\/code/s);
	wizard.press("Enter");
	await wizard.waitForText(/code\/first.*code\/second/s);
	wizard.press("Space", "Enter");
	const config = await waitUntil(() => testEnv.read(CONFIG));
	expect(config).toContain("~/code/second");
	expect(config).not.toContain("~/code/first");
});

scenario(
	"a reopened session keeps its own arguments, but not its prompt, and can push",
	{ needs },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "project" }]);
		// A server that is already running, and has never seen the ntfy URL.
		await testEnv.spawn(["tmux", "new-session", "-d", "sleep", "600"], { env: { OMP_AUTO_RESUME_NTFY_URL: undefined } })
			.process.exited;
		api.limit(HOUR);
		await testEnv.runCli(
			"work",
			"--",
			"--append-system-prompt",
			"Ask first",
			"--auto-resume-overdue",
			"Count the sheep",
		);
		await waitUntil(() => api.pushes.length === 1);

		await testEnv.killTmux();
		testEnv.advanceClock(2 * HOUR);
		await testEnv.runCli("up");
		const { body } = await waitUntil(() => api.succeeded[0]);
		expect(body).toContain("Ask first");
		expect(JSON.stringify(JSON.parse(body).messages).match(/Count the sheep/g)).toHaveLength(1);
	},
);

scenario("six adds at once are all kept, and so are the comments", async testEnv => {
	const names = ["a", "b", "c", "d", "e", "f"];
	for (const name of names) testEnv.write(`${name}/.git/HEAD`, "");
	testEnv.write(CONFIG, "repositories: # my list\n  # - path: ~/old\n");
	const results = await Promise.all(names.map(name => testEnv.runCli("add", `~/${name}`)));
	expect(results.map(({ code }) => code)).toEqual(names.map(() => 0));
	for (const text of ["# my list", "# - path: ~/old", ...names.map(name => `path: ~/${name}\n`)]) {
		expect(testEnv.read(CONFIG)).toContain(text);
	}
});

scenario("up starts nothing that runs on another tmux server", { needs }, async testEnv => {
	configureRepositories(testEnv, [{ path: "one" }]);
	await testEnv.runCli("up");
	const elsewhere = await testEnv.startCli(["up"], { env: { TMUX_TMPDIR: testEnv.cwd } }).done;
	expect(omitPreflight(elsewhere.stdout)).toBe("one: already running, on another tmux server\n");
});

scenario("one launch's settings do not reach the next through the tmux server", { needs }, async (testEnv, api) => {
	await testEnv.startCli(["work", "one"], { env: { OMP_AUTO_RESUME_ENABLED: "off" } }).done;
	api.limit(HOUR);
	await testEnv.runCli("work", "two", "--", "Begin");
	await waitUntil(async () => (await getSortedStates(testEnv)) === "idle,waiting");
});

scenario("a first prompt that omp cannot accept is reported, and stays pending", { needs }, async (testEnv, api) => {
	configureRepositories(testEnv, [{ path: "one", prompt: "Begin", args: ["--model", "qqqzzz"] }]);
	expect(await testEnv.runCli("up")).toMatchObject({ code: 1, stderr: expect.stringMatching(/model/i) });
	await testEnv.runCli("down", "--yes");
	configureRepositories(testEnv, [{ path: "one", prompt: "Begin" }]);
	await testEnv.runCli("up");
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");

	// A prompt that fails on a dead login is reported too, but is in the conversation.
	configureRepositories(testEnv, [{ path: "one", prompt: "Go on" }]);
	api.intercept = () => createHttpError(401, "This access token was revoked.");
	expect(await testEnv.runCli("up")).toMatchObject({
		code: 1,
		stderr: expect.stringMatching(/run failed.*credential is no longer valid/),
	});
	expect(omitPreflight((await testEnv.runCli("up")).stdout)).toBe("one: already running\n");
	expect(api.succeeded).toHaveLength(1);
});

scenario(
	"an omp that is unresponsive before and after a delivery still gets its prompt, once",
	{ needs },
	async (testEnv, api) => {
		testEnv.write(
			".omp/agent/extensions/stall.ts",
			`import { existsSync, renameSync } from "node:fs";
		export default () => void setInterval(() => {
			if (!existsSync("stall")) return;
			renameSync("stall", "stalled");
			Bun.sleepSync(8000);
		}, 50);`,
		);
		testEnv.write(
			".omp/agent/extensions/slow-prompt.ts",
			`export default pi => pi.on("before_agent_start", () => Bun.sleepSync(14_000));`,
		);
		configureRepositories(testEnv, [{ path: "one" }]);
		await testEnv.runCli("up");
		configureRepositories(testEnv, [{ path: "one", prompt: "Begin" }]);
		testEnv.write("one/stall", "now");
		await waitUntil(() => testEnv.read("one/stalled"));
		expect(await testEnv.runCli("up")).toEqual({
			code: 0,
			stdout: expect.stringMatching(/^one: already running; its new prompt was sent\n\n/),
			stderr: "",
		});
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
		expect(api.requests).toHaveLength(1);
	},
);

scenario("the attach command works outside tmux and inside it", { needs }, async testEnv => {
	const [first, second] = [0, 1].map(() => testEnv.startTerminal(["sh"]));
	const socket = testEnv.runTmux("display-message", "-p", "#{socket_path}").trim();
	const getVisiblePane = () => testEnv.runTmux("list-clients", "-F#{pane_id}").trim();
	testEnv.startTerminal(["-u", "TMUX", "sh", "-c", formatAttachCommand({ socket, pane: first.pane })]);
	await waitUntil(() => getVisiblePane() === first.pane);
	first.press(formatAttachCommand({ socket, pane: second.pane }), "Enter");
	await waitUntil(() => getVisiblePane() === second.pane);
});

scenario(
	"up starts a 20 kB goal under destroy-unattached, and names what it cannot start",
	{ needs },
	async (testEnv, api) => {
		const goal = `${"Keep the tests green. ".repeat(1000)}END-OF-GOAL`;
		const configureGoal = args =>
			testEnv.write(CONFIG, { version: 2, repositories: [{ path: testEnv.cwd, goal, args }] });
		configureGoal([`--append-system-prompt=${goal.repeat(7)}`]);
		expect(await testEnv.runCli("up")).toMatchObject({
			code: 1,
			stderr: expect.stringMatching(/--append-system-prompt is over .*128 kB/),
		});

		configureGoal([]);
		testEnv.write(".tmux.conf", "set -s exit-unattached on\n");
		expect(await testEnv.runCli("up")).toMatchObject({ code: 1, stderr: expect.stringContaining("exit-unattached") });

		testEnv.write(".tmux.conf", "set -g destroy-unattached on\n");
		api.limit(HOUR);
		expect(await testEnv.runCli("up")).toEqual({
			code: 0,
			stdout: expect.stringMatching(/^project: started, with its goal\n\n/),
			stderr: "",
		});
		await waitUntil(() => api.requests[0]?.body.includes(goal));
		expect(testEnv.runTmux("show-options", "-gv", "destroy-unattached")).toBe("on\n");
	},
);
