// npm run drift [-- vitest's arguments]: the type check and the end-to-end tests, against the newest omp.

import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import tsconfig from "../../tsconfig.json" with { type: "json" };

const ROOT = resolve(import.meta.dirname, "../..");
const SCOPE = "@oh-my-pi";
const OMP = `${SCOPE}/pi-coding-agent`;

/** Returns whether `command` exits with 0. */
async function runCommand(command, options = {}) {
	return (await Bun.spawn(command, { cwd: ROOT, stdio: ["ignore", "inherit", "inherit"], ...options }).exited) === 0;
}

/** Copies the source under `prefix`, so that omp's packages resolve to the new install and all others to the checkout's. */
function copySourceBelow(prefix) {
	const copy = join(prefix, "source");
	mkdirSync(join(copy, "node_modules"), { recursive: true });
	for (const pattern of [...tsconfig.include, "tsconfig.json", "package.json"]) {
		for (const path of new Bun.Glob(pattern).scanSync({ cwd: ROOT, onlyFiles: false })) {
			cpSync(join(ROOT, path), join(copy, path), { recursive: true });
		}
	}
	for (const name of readdirSync(join(ROOT, "node_modules")).filter(name => name !== SCOPE)) {
		symlinkSync(join(ROOT, "node_modules", name), join(copy, "node_modules", name));
	}
	return copy;
}

async function checkAgainstNewest(prefix) {
	if (!(await runCommand(["npm", "install", "--loglevel=error", "--prefix", prefix, `${OMP}@latest`]))) {
		console.error("The newest omp did not install.");
		return false;
	}
	const omp = join(prefix, "node_modules", OMP);
	const { version } = await Bun.file(join(omp, "package.json")).json();
	console.log(`Checking against omp ${version}`);
	const typesPassed = await runCommand([join(ROOT, "node_modules/.bin/tsc"), "-p", copySourceBelow(prefix)]);
	const vitest = [process.execPath, "--bun", "vitest", "run", "--exclude", "test/!(e2e)/**", ...process.argv.slice(2)];
	const testsPassed = await runCommand(vitest, { env: { ...process.env, OMP_CLI: join(omp, "dist/cli.js") } });
	console.log(
		`omp ${version}: the types ${typesPassed ? "pass" : "fail"}, and the tests ${testsPassed ? "pass" : "fail"}.`,
	);
	return typesPassed && testsPassed;
}

const prefix = mkdtempSync(join(tmpdir(), "omp-drift-"));
try {
	process.exitCode = (await checkAgainstNewest(prefix)) ? 0 : 1;
} finally {
	rmSync(prefix, { recursive: true, force: true });
}
