// Implements `keepAwake` for the runner, which is outside omp and so cannot use omp's power assertion.

const REASON = "Running the omp backlog";
/** Each inhibits idle sleep while the command that is appended to it runs. Those that are on PATH are used. */
const INHIBITOR_COMMANDS: [string, ...string[]][] = [
	["caffeinate", "-i"],
	["systemd-inhibit", "--what=idle", "--who=omp-auto-resume", `--why=${REASON}`],
	["gnome-session-inhibit", "--inhibit", "suspend", "--reason", REASON],
];

export class RunnerSleepInhibitor {
	#children?: Bun.Subprocess<"pipe", "ignore", "ignore">[];

	setActive(isActive: boolean): void {
		if (isActive === (this.#children !== undefined)) return;
		for (const child of this.#children ?? []) void child.stdin.end();
		this.#children = isActive ? this.#spawnInhibitors() : undefined;
	}

	/** `cat` exits when its stdin closes, so a runner that is killed leaves no inhibitor behind. */
	#spawnInhibitors(): Bun.Subprocess<"pipe", "ignore", "ignore">[] {
		return INHIBITOR_COMMANDS.filter(([program]) => Bun.which(program)).map(command =>
			Bun.spawn([...command, "cat"], { stdio: ["pipe", "ignore", "ignore"] }),
		);
	}
}
