import { mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../support/environment";
import { scenario } from "../support/scenario";

scenario(
	"doctor passes a healthy install, and reports each fault with its fix",
	{ needs: [process.platform === "linux"], env: { DISPLAY: ":77" } },
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo "$@" > "$HOME/desktop"');
		const healthy = await testEnv.runCli("doctor", "--notify");
		expect(healthy.code, healthy.stdout).toBe(0);
		expect([api.pushes.length, testEnv.read("desktop")]).toEqual([1, expect.stringContaining("test")]);

		const manifestPath = testEnv.write("bare/package.json", { name: "omp-auto-resume" });
		symlinkSync(realpathSync(join(manifestPath, "..")), join(testEnv.agentDir, "extensions/second"));
		testEnv.writeExecutable("omp", "echo omp/17.0.0");
		testEnv.env.OMP_AUTO_RESUME_MAX_RESUMES = "many";
		testEnv.write("project/.omp/plugin-overrides.json", { settings: { "omp-auto-resume": { idleSecond: 5 } } });
		api.interceptPush = () => new Response(null, { status: 403 });
		const { code, stdout } = await testEnv.runCli("doctor", "--notify");
		expect(code).toBe(1);
		for (const fault of [
			/omp 17\.0\.0 is too old.*omp update/,
			/Loaded twice/,
			/npm install --omit=dev.*bare/,
			/maxResumes.*No setting is named idleSecond/,
			/HTTP 403/,
		]) {
			expect(stdout).toMatch(new RegExp(`fault.*${fault.source}`));
		}
	},
);

scenario(
	"doctor finds a plugin installed for one project, wherever omp loads it",
	{ extension: null },
	async testEnv => {
		const runDoctorIn = async cwd => (await testEnv.startCli(["doctor"], { cwd }).done).stdout;
		const plugins = join(testEnv.cwd, ".omp/plugins");
		const writeLock = enabled =>
			testEnv.write(join(plugins, "omp-plugins.lock.json"), { plugins: { "omp-auto-resume": { enabled } } });
		mkdirSync(join(plugins, "node_modules"), { recursive: true });
		symlinkSync(ROOT, join(plugins, "node_modules/omp-auto-resume"));
		writeLock(true);
		expect(await runDoctorIn(testEnv.home)).toMatch(/fault +extension +Not installed/);

		testEnv.cwd = join(testEnv.cwd, "src");
		mkdirSync(testEnv.cwd);
		expect(await runDoctorIn(testEnv.cwd)).toMatch(/ok +extension +~\/project\/\.omp\/plugins/);
		expect(await (await testEnv.startRpc()).command("status")).toContain("Auto-resume");

		writeLock(false);
		expect(await runDoctorIn(testEnv.cwd)).toMatch(/fault +extension +Not installed, or disabled/);
	},
);

scenario(
	"the command starts through a symlink, with or without bun, and ignores the current directory's config files",
	async testEnv => {
		const bin = join(testEnv.home, "omp-auto-resume");
		symlinkSync(join(ROOT, "cli/main.ts"), bin);
		testEnv.write("project/.env", "OMP_PROFILE=other");
		testEnv.write("project/bunfig.toml", 'preload = ["./preload.ts"]');
		testEnv.write("project/preload.ts", "process.exit(9)");
		const runDoctorWithPath = PATH => testEnv.spawn([bin, "doctor"], { env: { PATH } }).done;

		// Like omp's prebuilt binary, this is a compiled Bun program. It prints this version only when it does not act as Bun.
		const source = testEnv.write("omp.ts", 'console.log("omp/99.1.2")');
		const flags = ["--no-compile-autoload-bunfig", "--outfile", "prebuilt/omp"];
		await testEnv.spawn([process.execPath, "build", "--compile", source, ...flags], { cwd: testEnv.home }).done;
		const prebuilt = join(testEnv.home, "prebuilt");
		for (const PATH of [prebuilt, `${prebuilt}:${testEnv.env.PATH}`]) {
			expect(await runDoctorWithPath(PATH)).toMatchObject({
				code: 0,
				stderr: "",
				stdout: expect.stringMatching(/omp +99\.1\.2/),
			});
		}
		expect(await runDoctorWithPath(testEnv.cwd)).toMatchObject({
			code: 3,
			stderr: expect.stringContaining("Neither bun nor omp"),
		});
	},
);
