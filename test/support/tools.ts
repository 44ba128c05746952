// External programs that some tests need. If one is missing, its tests are skipped, or fail in CI.

export const TMUX = Bun.which("tmux");
export const CHROMIUM =
	process.env.CHROMIUM ?? ["chromium", "chromium-browser", "google-chrome"].map(name => Bun.which(name)).find(Boolean);
/** A Python interpreter that can mock logind. */
export const LOGIND = ["/usr/bin/python3"].find(
	python => Bun.which(python) && Bun.which("dbus-daemon") && Bun.spawnSync([python, "-c", "import dbusmock"]).success,
);
/** Sets the file size limit that simulates a full disk. */
export const PRLIMIT = Bun.which("prlimit");
/** The install tests download packages, so they run only in CI or with TEST_INSTALLS set. */
export const REGISTRY = process.env.CI || process.env.TEST_INSTALLS;

export function setup() {
	const missing = [
		!TMUX && "the terminal tests (install tmux)",
		!CHROMIUM && "the dashboard's browser tests (install chromium, or set CHROMIUM to a browser's path)",
		!LOGIND && "the keepAwake tests, which need Linux (install python3-dbusmock)",
		!PRLIMIT && "the full-disk tests, which need Linux (install util-linux)",
		!REGISTRY && "the install tests, which need git and the package registry (set TEST_INSTALLS=1)",
	].filter(Boolean);
	if (missing.length > 0 && process.env.CI) throw new Error(`CI must not skip ${missing.join(" or ")}`);
	return () => {
		for (const tests of missing) console.log(`Left out: ${tests}.`);
	};
}
