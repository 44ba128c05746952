// Formats a process's exit code, which is 128 plus the signal's number if a signal ended it.

/** The signals that have the same number on Linux and macOS. */
const SIGNALS_BY_EXIT_CODE: Record<number, string> = {
	129: "SIGHUP",
	130: "SIGINT",
	131: "SIGQUIT",
	132: "SIGILL",
	133: "SIGTRAP",
	134: "SIGABRT",
	137: "SIGKILL",
	139: "SIGSEGV",
	143: "SIGTERM",
};

export const formatExitCode = (exitCode: number): string => SIGNALS_BY_EXIT_CODE[exitCode] ?? `exit code ${exitCode}`;
