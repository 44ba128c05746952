// npm run demo [-- --dash]: the real omp in a temporary home directory, against the mock provider.

import { parseArgs } from "node:util";
import open from "open";
import { hasDesktop } from "../../notify/desktop";
import { HOUR, SECOND } from "../../time";
import { configureGitRepositories } from "../support/backlog";
import { TestEnvironment } from "../support/environment";
import { TMUX } from "../support/tools";
import { STEP_TIMEOUT_MS, waitUntil } from "../support/wait";
import { BACKLOG_TASKS, createBacklogReply, createGreetingReply, FINAL_RESPONSE, LIMIT_MS, TASK } from "./script";

const { values } = parseArgs({ options: { dash: { type: "boolean" } } });
const terminalVariables = Object.entries(process.env).filter(([name]) =>
	/^(TERM|COLORTERM|TERM_PROGRAM|TZ)$/.test(name),
);
const testEnv = new TestEnvironment({
	realClock: true,
	settings: { IDLE_SECONDS: 3 },
	env: Object.fromEntries(terminalVariables),
});
const { api } = testEnv;

async function runTerminalDemo() {
	api.reply = createGreetingReply(api, " Try `/auto-resume log`, or press Ctrl+D to end the demo.");
	const omp = Bun.spawn([...testEnv.omp, TASK], {
		cwd: testEnv.cwd,
		env: testEnv.env,
		stdio: ["inherit", "inherit", "inherit"],
	});
	testEnv.trackProcess(omp);
	await omp.exited;
	console.log("The demo's home is removed, so that session cannot be reopened.");
	return 0;
}

async function runTextDemo() {
	api.reply = createGreetingReply(api);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	let frameIndex = 0;
	let shownAt = 0;
	await waitUntil(() => {
		for (const { type, method, message, widgetLines } of omp.frames.slice(frameIndex)) {
			frameIndex++;
			if (method === "notify") console.log(message);
			if (/ in \d/.test(widgetLines?.[0] ?? "") && Date.now() - shownAt > 4.5 * SECOND) {
				shownAt = Date.now();
				console.log(widgetLines[0]);
			}
			if (type !== "message_end" || !Array.isArray(message.content)) continue;
			const text = message.errorMessage ?? message.content.find(block => block.type === "text")?.text;
			console.log(`${message.role === "toolResult" ? "tool" : message.role}: ${text.split("\n").at(-1)}`);
			if (text === FINAL_RESPONSE) return true;
		}
	}, LIMIT_MS + STEP_TIMEOUT_MS);
	return testEnv.read("project/part-1.txt") && testEnv.read("project/part-2.txt") ? 0 : 1;
}

/** Returns whether the tasks can run. Without tmux they stay queued, and without git there are none. */
async function addBacklog() {
	if (!Bun.which("git")) return false;
	configureGitRepositories(testEnv, { shop: { check: "true" } });
	const list = BACKLOG_TASKS.map(({ title }) => `- ${title}\n`).join("");
	await testEnv.runCli("task", "add", "shop", "--file", testEnv.write("tasks.md", list));
	return Boolean(TMUX);
}

async function runDashboardDemo() {
	const startSession = (name, ...args) =>
		testEnv.write(`${name}/README.md`, name) && testEnv.startRpc("--cwd", `${testEnv.home}/${name}`, ...args);
	const [docs, billing, greeter, deploy] = await Promise.all([
		startSession("docs"),
		startSession("billing", "--model", "opus"),
		startSession("greeter"),
		startSession("deploy", "--approval-mode", "always-ask"),
	]);
	api.reply = () => ["The links in the manual are fixed."];
	docs.prompt("Fix the broken links in the manual");
	await waitUntil(() => api.succeeded.length);
	api.reply = () => ["The release is built.", { tool: "bash", input: { i: "Publishing", command: "git push --tags" } }];
	deploy.prompt("Publish the release");
	await waitUntil(() => api.succeeded.length > 1);
	api.limit(2.25 * HOUR, { window: "opus" });
	billing.prompt("Rename the invoice columns");
	await billing.waitForCountdown();

	const canRunTasks = await addBacklog();
	const dash = testEnv.startCli(["dash", "--port", "0", "--no-browser"]);
	const [url] = await waitUntil(() => dash.stdout.match(/^http\S+/));
	console.log(
		`${url}\nFour sessions: one needs your approval, one has finished, one waits for hours, and one resumes in 20 s.\nThe report at the top shows a backlog, which needs git and tmux to run. Ctrl-C ends the demo.`,
	);
	if (hasDesktop(process.env)) await open(url);
	const replyToGreeting = createGreetingReply(api);
	api.reply = request => createBacklogReply(request) ?? replyToGreeting();
	greeter.prompt(TASK);
	if (canRunTasks) await testEnv.runCli("up");
	return (await dash.done).code;
}

const interrupted = new Promise(resolve => {
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve(values.dash ? 0 : 130));
});
const runDemo = values.dash
	? runDashboardDemo
	: process.stdin.isTTY && process.stdout.isTTY
		? runTerminalDemo
		: runTextDemo;
process.exit(await Promise.race([runDemo(), interrupted]).finally(() => testEnv.close()));
