// Runs the real omp in a temporary home directory, logged in to the mock provider, with no access to other hosts.

import { Database } from "bun:sqlite";
import {
	cpSync,
	existsSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	realpathSync,
	renameSync,
	rmSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { MockProvider } from "./mock-provider";
import { CACHE_ENV, CACHEABLE_OMP_CLI, isOmpCached, OMP_CLI, ROOT } from "./omp-cli";
import { Child, Rpc } from "./process";
import { tls } from "./proxy";
import { waitForTicks, waitUntil } from "./wait";

export { OMP_CLI, ROOT };
export const TASK = "Rename the invoice columns";

/** Reduces the CPU time of each Bun process. The demo and the benchmark, which use the real clock, run without it. */
const LOW_CPU_ENV = {
	...CACHE_ENV,
	// In a process that lives for seconds, JIT compilation costs more than it saves.
	BUN_JSC_useBaselineJIT: "0",
};

/** Returns whether the process exists. */
function sendSignal(pid, signal) {
	try {
		return process.kill(pid, signal);
	} catch {
		return false;
	}
}

export class TestEnvironment {
	api = new MockProvider();
	home = realpathSync(mkdtempSync(join(tmpdir(), "oar-")));
	agentDir = join(this.home, ".omp/agent");
	store = join(this.agentDir, "auto-resume");
	cwd = join(this.home, "project");
	tickProbeDirectory = join(this.home, "probes");
	#children = [];
	/** Shared with clock.ts in each child process. */
	#clockOffsetMs;

	/**
	 * `settings` are this extension's, keyed by the suffix of their variable names: { IDLE_SECONDS: 2 }. With `daemon`, omp
	 * starts its daemon, as it does by default. That is a second omp process, so a test without it takes half the CPU time.
	 */
	constructor({
		logins = ["a"],
		model = "anthropic/claude-sonnet-4-5",
		config = {},
		retry = {},
		settings = {},
		env = {},
		extension = ROOT,
		realClock = false,
		daemon = realClock,
		preloads = [],
	} = {}) {
		for (const dir of [join(this.agentDir, "extensions"), this.cwd, join(this.home, "tmp"), this.tickProbeDirectory])
			mkdirSync(dir, { recursive: true });
		if (extension) symlinkSync(extension, join(this.agentDir, "extensions/omp-auto-resume"));
		this.write(".omp/agent/config.yml", {
			modelRoles: { default: model },
			// By default omp itself waits up to 5 minutes, which would cover the short limits in tests.
			retry: { maxDelayMs: 1500, maxRetries: 2, baseDelayMs: 100, ...retry },
			setupVersion: 1000,
			startup: { checkUpdate: false, setupWizard: false },
			lsp: { enabled: false },
			// A prediction of the user's next message would be counted as a request of the agent.
			composer: { predictions: false },
			providers: { openaiWebsockets: "off" },
			...config,
			task: { crossInstance: daemon, ...config.task },
		});
		for (const login of logins) this.logIn(login, model.split("/")[0]);
		this.bun = [process.execPath, ...(realClock ? [] : ["--preload", join(import.meta.dirname, "clock.ts")])];
		const probeFlags = ["--preload", join(import.meta.dirname, "tick-probe.ts")];
		this.omp = [
			...this.bun,
			...(realClock ? [] : probeFlags),
			...preloads.flatMap(file => ["--preload", file]),
			!realClock && isOmpCached() ? CACHEABLE_OMP_CLI : OMP_CLI,
		];
		const quoted = this.omp.map(word => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
		this.writeExecutable("omp", `exec ${quoted} "$@"`);
		symlinkSync(process.execPath, join(this.home, "bin/bun"));
		const clockFile = this.write("clock", "\0".repeat(Float64Array.BYTES_PER_ELEMENT));
		this.#clockOffsetMs = new Float64Array(Bun.mmap(clockFile).buffer);
		const proxy = this.api.proxyUrl;
		this.env = {
			HOME: this.home,
			PATH: `${this.home}/bin:${dirname(Bun.which("tmux") ?? "/bin/sh")}:/usr/bin:/bin`,
			TERM: "xterm-256color",
			LANG: "C.UTF-8",
			TZ: Intl.DateTimeFormat().resolvedOptions().timeZone,
			TMPDIR: join(this.home, "tmp"),
			TMUX_TMPDIR: this.home,
			DBUS_SYSTEM_BUS_ADDRESS: `unix:path=${this.home}/bus`,
			PI_NO_TITLE: "1",
			PI_PROXY: proxy,
			HTTP_PROXY: proxy,
			HTTPS_PROXY: proxy,
			NO_PROXY: "127.0.0.1",
			NODE_EXTRA_CA_CERTS: this.write("cert.pem", tls.cert),
			CLOCK_OFFSET_FILE: clockFile,
			TICK_PROBE_DIRECTORY: this.tickProbeDirectory,
			...(realClock ? {} : LOW_CPU_ENV),
			OMP_AUTO_RESUME_NTFY_URL: this.api.ntfyUrl,
			...Object.fromEntries(
				Object.entries(settings).map(([name, value]) => [`OMP_AUTO_RESUME_${name}`, String(value)]),
			),
			...env,
		};
	}

	write(path, content, mode = 0o644) {
		const file = resolve(this.home, path);
		mkdirSync(dirname(file), { recursive: true });
		writeFileSync(`${file}~`, typeof content === "string" ? content : JSON.stringify(content), { mode });
		renameSync(`${file}~`, file);
		return file;
	}

	read(path) {
		const file = resolve(this.home, path);
		return existsSync(file) ? readFileSync(file, "utf8") : "";
	}

	/** Returns the last lines of omp's log that are this extension's, warnings or errors. */
	readLogLines() {
		const files = [...new Bun.Glob(".omp/logs/*.log").scanSync({ cwd: this.home, dot: true })];
		const lines = files.flatMap(file => this.read(file).split("\n"));
		return lines
			.filter(line => /auto-resume|"level":"(warn|error)"/.test(line))
			.slice(-30)
			.map(line => line.slice(0, 300));
	}

	/** Copies the extension, so that a test can edit it. Returns the path of the copy. */
	copyExtension() {
		const copy = join(this.home, "copy");
		const filter = path => !/^\/(node_modules|\.git|test)$/.test(path.slice(ROOT.length));
		cpSync(ROOT, copy, { recursive: true, filter });
		symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
		return copy;
	}

	/** Puts a shell script on the PATH. */
	writeExecutable(name, script) {
		return this.write(`bin/${name}`, `#!/bin/sh\n${script}\n`, 0o755);
	}

	logIn(name, provider = "anthropic") {
		const db = new Database(join(this.agentDir, "agent.db"));
		db.run("PRAGMA busy_timeout = 5000");
		db.run(`CREATE TABLE IF NOT EXISTS auth_credentials (id INTEGER PRIMARY KEY AUTOINCREMENT, provider TEXT NOT NULL,
			credential_type TEXT NOT NULL, data TEXT NOT NULL, disabled_cause TEXT, identity_key TEXT,
			created_at INTEGER NOT NULL DEFAULT 0, updated_at INTEGER NOT NULL DEFAULT 0)`);
		const credential = {
			access: `sk-ant-oat01-${name}`,
			refresh: name,
			expires: Date.now() + 365 * 86_400_000,
			accountId: `account-${name}`,
			email: `${name}@example.test`,
		};
		const insert = "INSERT INTO auth_credentials (provider, credential_type, data) VALUES (?, 'oauth', ?)";
		db.run(insert, [provider, JSON.stringify(credential)]);
		db.close();
	}

	/** Moves the wall clock of omp and the mock provider, and advances no timer. */
	advanceClock(ms) {
		this.api.offsetMs += ms;
		this.setClientClockOffset(this.api.offsetMs);
	}

	/** Sets the wall clock offset of omp and the companion command only, so that it can differ from the provider's. */
	setClientClockOffset(offsetMs) {
		this.#clockOffsetMs[0] = offsetMs;
	}

	advanceClockTo(at) {
		this.advanceClock(at - this.api.now());
	}

	spawn(command, options = {}, ProcessClass = Child) {
		const child = new ProcessClass(command, { cwd: this.cwd, ...options, env: { ...this.env, ...options.env } });
		this.trackProcess(child.process);
		return child;
	}

	/** Registers `child` to be killed by `close`. */
	trackProcess(child) {
		this.#children.push(child);
	}

	async startRpc(...args) {
		const omp = this.spawn([...this.omp, "--mode", "rpc", ...args], { stdin: "pipe" }, Rpc);
		await omp.call({ type: "get_state" });
		return omp;
	}

	/** Starts omp over RPC, sends a prompt that hits a limit of `durationMs`, and waits for the countdown. */
	async startBlockedSession(durationMs, limit = {}, args = []) {
		const omp = await this.startRpc(...args);
		const reset = this.api.limit(durationMs, limit);
		omp.prompt(TASK);
		await omp.waitForCountdown();
		return { omp, reset };
	}

	startPrintMode(...args) {
		return this.spawn([...this.omp, "-p", ...args]);
	}

	/** Starts the companion command. */
	startCli(args, options = {}) {
		return this.spawn([...this.bun, join(ROOT, "cli/main.ts"), ...args], options);
	}

	runCli(...args) {
		return this.startCli(args).done;
	}

	async listSessions() {
		return JSON.parse((await this.runCli("status", "--json")).stdout).sessions;
	}

	/** Waits for a session in `status --json` that satisfies `predicate`, and returns it. */
	waitForSession(predicate) {
		return waitUntil(async () => (await this.listSessions()).find(predicate));
	}

	/** Runs tmux on this environment's private server. */
	runTmux(...args) {
		return Bun.spawnSync(["tmux", "-u", ...args], { env: this.env, cwd: this.cwd }).stdout.toString();
	}

	/** Runs a command in a terminal of its own. */
	startTerminal(command, columns = 120) {
		const pane = this.runTmux(
			"new-session",
			"-dP",
			"-F#{pane_id}",
			"-x",
			`${columns}`,
			"-y",
			"40",
			"env",
			...command,
		).trim();
		const screen = () => this.runTmux("capture-pane", "-p", "-t", pane);
		const press = (...keys) => this.runTmux("send-keys", "-t", pane, ...keys);
		const waitForText = pattern =>
			waitUntil(() => pattern.test(screen()) && screen()).catch(() => {
				throw new Error(`waitForText timed out for ${pattern}. The screen is:\n${screen()}`);
			});
		const submit = async text => {
			press("-l", text);
			await waitUntil(() => screen().includes(text));
			await Bun.sleep(300);
			press("Enter");
		};
		return { pane, screen, press, waitForText, submit };
	}

	async startTui({ args = [], columns = 120 } = {}) {
		const terminal = this.startTerminal([...this.omp, ...args], columns);
		await terminal.waitForText(/Sonnet/);
		await waitUntil(async () => (await this.listSessions()).some(session => session.state !== "stopped"));
		// omp ignores Enter until its start has finished.
		await waitForTicks(this.tickProbeDirectory);
		return terminal;
	}

	/** Kills the private tmux server, and waits for the processes of its panes to exit. */
	async killTmux(signal = "SIGKILL") {
		if (!existsSync(join(this.home, `tmux-${process.getuid()}`))) return;
		const pids = this.runTmux("list-panes", "-a", "-F#{pane_pid}").split("\n").filter(Boolean).map(Number);
		// A negative pid addresses the process group, which holds a supervisor and its omp.
		if (signal === "SIGKILL") for (const pid of pids) sendSignal(-pid, signal);
		this.runTmux("kill-server");
		const isZombie = pid => /\) Z /.test(this.read(`/proc/${pid}/stat`));
		await waitUntil(() => pids.every(pid => !sendSignal(pid, 0) || isZombie(pid)));
	}

	/** Returns the pid of each process that has this environment's HOME, or none on a system without /proc. */
	listPids() {
		const hasHome = pid => {
			try {
				return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(`HOME=${this.home}`);
			} catch {
				// The process has exited, or belongs to another user.
				return false;
			}
		};
		return (existsSync("/proc") ? readdirSync("/proc") : []).map(Number).filter(pid => pid > 0 && hasHome(pid));
	}

	async close() {
		for (const child of this.#children) child.kill("SIGKILL");
		await Promise.all([...this.#children.map(child => child.exited), this.killTmux()]);
		// omp's daemon outlives its sessions.
		for (const pid of this.listPids()) sendSignal(pid, "SIGKILL");
		this.api.stop();
		rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
	}
}
