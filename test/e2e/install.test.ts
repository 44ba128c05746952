// Each way of installing, outside the checkout, through to a resume and a working companion command.
// These fetch the dependencies from the package registry, as a user's install does.

import { spawn } from "node:child_process";
import { cpSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { expectSingleResume } from "../support/assertions";
import { startDashboard } from "../support/dashboard";
import { ROOT } from "../support/environment";
import { CACHE_ENV } from "../support/omp-cli";
import { Child } from "../support/process";
import { scenario } from "../support/scenario";
import { REGISTRY, TMUX } from "../support/tools";

const noExtension = { extension: null };
const needsRegistry = { ...noExtension, needs: [REGISTRY] };

async function expectSuccess(child) {
	const { code, stdout, stderr } = await child.done;
	expect(code, stdout + stderr).toBe(0);
	return stdout;
}

/** Runs with the real environment, which has the registry's configuration. */
const runCommand = (cwd, ...command) =>
	expectSuccess(new Child(command, { cwd, env: { ...process.env, NODE_ENV: undefined } }));

/** omp's plugin commands start no session, and need the registry, so they run without the test proxy. */
function runPluginCommand(testEnv, ...args) {
	const env = {
		...process.env,
		HOME: testEnv.home,
		PATH: testEnv.env.PATH,
		CLOCK_OFFSET_FILE: testEnv.env.CLOCK_OFFSET_FILE,
		TICK_PROBE_DIRECTORY: testEnv.tickProbeDirectory,
		...CACHE_ENV,
		NODE_ENV: undefined,
	};
	return expectSuccess(new Child([...testEnv.omp, "plugin", ...args], { cwd: testEnv.cwd, env }));
}

function copyCheckout(testEnv) {
	const directory = join(testEnv.home, "omp-auto-resume");
	cpSync(ROOT, directory, {
		recursive: true,
		filter: path => !/^\/(node_modules|\.git)$/.test(path.slice(ROOT.length)),
	});
	return directory;
}

async function expectWorkingInstall(testEnv, bin, modules) {
	expect(existsSync(join(modules, "@oh-my-pi/pi-coding-agent"))).toBe(false);
	testEnv.startCli = args => testEnv.spawn([bin, ...args]);
	testEnv.env.DISPLAY = ":77";
	testEnv.writeExecutable("notify-send", 'echo "$@" >> "$HOME/desktop"');
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	expect(omp.toasts).toHaveLength(1);
	expect(await expectSuccess(testEnv.startCli(["status"]))).toMatch(/project.*waiting/);
	await expectSuccess(testEnv.startCli(["doctor"]));
	expect(await (await (await startDashboard(testEnv)).call("/main.js")).text()).toContain("Resume all");
	testEnv.advanceClockTo(reset);
	await expectSingleResume(testEnv.api, omp, reset);
	if (process.platform === "linux") expect(testEnv.read("desktop")).toContain("omp is waiting");
}

function expectWorkingPlugin(testEnv) {
	const modules = join(testEnv.home, ".omp/plugins/node_modules");
	return expectWorkingInstall(testEnv, join(modules, "omp-auto-resume/cli/main.ts"), modules);
}

scenario(
	"with no dependencies, omp and the command each say what to run",
	{ ...noExtension, needs: [TMUX] },
	async testEnv => {
		const directory = copyCheckout(testEnv);
		symlinkSync(directory, join(testEnv.agentDir, "extensions/omp-auto-resume"));
		const expectedAdvice = 'run "npm install --omit=dev" in';
		expect(await testEnv.startTerminal(testEnv.omp, 300).waitForText(/Dependencies are missing/)).toContain(
			expectedAdvice,
		);
		expect(await testEnv.spawn([join(directory, "cli/main.ts"), "doctor"]).done).toMatchObject({
			code: 3,
			stderr: expect.stringContaining(`${expectedAdvice} ${directory}`),
		});
	},
);

scenario("a clone with npm install --omit=dev and the symlink", needsRegistry, async testEnv => {
	const directory = copyCheckout(testEnv);
	await runCommand(directory, "npm", "install", "--omit=dev");
	// The compiler is installed under an alias, since npm keeps a package named typescript as valibot's optional peer.
	expect(readdirSync(join(directory, "node_modules")).filter(name => name.startsWith("typescript"))).toEqual([]);
	symlinkSync(directory, join(testEnv.agentDir, "extensions/omp-auto-resume"));
	await expectWorkingInstall(testEnv, join(directory, "cli/main.ts"), join(directory, "node_modules"));
});

scenario("omp plugin link, with omp plugin config", needsRegistry, async testEnv => {
	const directory = copyCheckout(testEnv);
	await runCommand(directory, "npm", "install", "--omit=dev");
	await runPluginCommand(testEnv, "link", directory);
	await runPluginCommand(testEnv, "config", "set", "omp-auto-resume", "message", "keep going");
	await expectWorkingInstall(testEnv, join(directory, "cli/main.ts"), join(directory, "node_modules"));
	expect(testEnv.api.succeeded[0].body).toContain("keep going");
});

scenario("omp plugin install of the tarball, which holds only what runs", needsRegistry, async testEnv => {
	const [{ filename, files }] = JSON.parse(
		await runCommand(ROOT, "npm", "pack", "--json", "--pack-destination", testEnv.home),
	);
	expect(files.map(({ path }) => path).filter(path => /^(test|docs|\.ci)\/|vitest|biome/.test(path))).toEqual([]);
	await runPluginCommand(testEnv, "install", `omp-auto-resume@file:${join(testEnv.home, filename)}`);
	await expectWorkingPlugin(testEnv);
});

scenario("omp plugin install of a git URL", needsRegistry, async testEnv => {
	const directory = copyCheckout(testEnv);
	const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
	for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Copy"]])
		await runCommand(directory, "git", ...args);
	await runCommand(testEnv.home, "git", "clone", "--bare", directory, "served/tools/omp-auto-resume.git");
	const daemon = createServer(socket => {
		const git = spawn("git", ["daemon", "--inetd", "--export-all", `--base-path=${testEnv.home}/served`]);
		socket.on("error", () => {}).pipe(git.stdin.on("error", () => {}));
		git.stdout.pipe(socket);
	}).listen(0, "127.0.0.1");
	await runPluginCommand(
		testEnv,
		"install",
		`git://127.0.0.1:${daemon.address().port}/tools/omp-auto-resume.git`,
	).finally(() => daemon.close());
	await expectWorkingPlugin(testEnv);
});
