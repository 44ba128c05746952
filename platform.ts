// What differs between operating systems.

export function isWsl(env = process.env, platform = process.platform): boolean {
	return platform === "linux" && Boolean(env.WSL_DISTRO_NAME || env.WSL_INTEROP);
}

/** Returns a warning if `keepAwake` cannot prevent this machine from sleeping. */
export function checkKeepAwake(env = process.env, platform = process.platform): string | undefined {
	if (!isWsl(env, platform)) return undefined;
	return "On WSL, keepAwake cannot stop Windows from sleeping. Turn sleep off in Windows' power settings.";
}
