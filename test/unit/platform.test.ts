import { expect, test } from "vitest";
import { getDesktopAdvice, hasDesktop, isOmpNotificationSufficient } from "../../notify/desktop";
import { checkKeepAwake } from "../../platform";

const WSL = { WSL_DISTRO_NAME: "Debian" };

test("there is no desktop over SSH, or on Linux without a display", () => {
	expect(hasDesktop({}, "darwin")).toBe(true);
	expect(hasDesktop({ WAYLAND_DISPLAY: "w" }, "linux")).toBe(true);
	expect(hasDesktop({ SSH_TTY: "t" }, "darwin")).toBe(false);
	expect(hasDesktop({}, "linux")).toBe(false);
});

test("omp's own notification is sufficient on a Linux desktop and where there is no desktop", () => {
	expect(isOmpNotificationSufficient({ DISPLAY: ":0" }, "linux")).toBe(true);
	expect(isOmpNotificationSufficient({ SSH_TTY: "t" }, "darwin")).toBe(true);
	expect(isOmpNotificationSufficient({}, "darwin")).toBe(false);
	expect(isOmpNotificationSufficient(WSL, "linux")).toBe(false);
});

test("libnotify is advised on Linux only", () => {
	expect(getDesktopAdvice({}, "linux")).toContain("libnotify");
	expect(getDesktopAdvice({}, "darwin")).toContain("System Settings");
	expect(getDesktopAdvice(WSL, "linux")).toContain("Windows");
});

test("keepAwake has a warning on WSL only", () => {
	expect(checkKeepAwake(WSL, "linux")).toContain("cannot stop Windows from sleeping");
	expect(checkKeepAwake({}, "linux")).toBeUndefined();
});
