// The JSON messages between a launching command, the supervisor in its pane, and the supervisor's exit handler.

export interface ProcessSpec {
	command: string[];
	cwd: string;
	env: Record<string, string | undefined>;
}

/** From the launching command to the supervisor. */
export interface PaneRequest {
	spec: ProcessSpec;
	/** The `launch.id` in omp's records. Without it the command is not supervised, and replaces the supervisor. */
	launchId?: string;
}

/** From the supervisor to the exit handler. */
export interface ExitReport {
	launchId: string;
	/** As in a shell: 128 plus the signal's number, if a signal killed omp. */
	exitCode: number;
	/** Whether the supervisor had received SIGTERM or SIGHUP. */
	isRequested: boolean;
	/** When this supervisor's omp crashed before. */
	crashTimes: number[];
}

/** From the exit handler to the supervisor. */
export interface ExitDecision {
	/** Replaces omp's last screen. */
	message?: string;
	restart?: ProcessSpec;
	crashTimes: number[];
}

/**
 * Returns the tmux arguments that the process in `paneId` runs before it exits with 0. tmux 3.3 can miss the exit status,
 * and `remain-on-exit failed` then keeps the dead pane.
 */
export const getCloseOnExitArgs = (paneId: string): string[] => [
	"set-option",
	"-p",
	"-t",
	paneId,
	"remain-on-exit",
	"off",
];
