import { AppShell, Burger, Group, NavLink, Text, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import {
  type Icon,
  IconFolder,
  IconHistory,
  IconLogout,
  IconMoon,
  IconPlugConnected,
  IconServer,
  IconStack2,
  IconSun,
  IconUserCircle,
  IconUsers,
} from "@tabler/icons-react";
import { Suspense } from "react";
import { Link, Outlet, useLocation } from "react-router";
import { Pending } from "../parts/Problem";
import logo from "./logo.svg";
import { SignIn } from "./SignIn";
import { signOut, useSession } from "./session";

const PAGES_OF_JOBS = /^\/(jobs|create|import|runs|canvas)/;

export function Shell() {
  const session = useSession();
  const { pathname } = useLocation();
  const [isOpen, menu] = useDisclosure();
  const { setColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme() === "dark";
  if (!session.data) return <Pending error={session.error} />;
  const { user, has_admin } = session.data;
  if (!user) return <SignIn hasAdmin={has_admin} />;

  function link(to: string, label: string, Picture: Icon) {
    const active = to === "/jobs" ? PAGES_OF_JOBS.test(pathname) : pathname === to;
    return (
      <NavLink
        component={Link}
        {...{ to, label, active }}
        leftSection={<Picture size={18} stroke={1.6} />}
        onClick={menu.close}
      />
    );
  }
  function action(label: string, Picture: Icon, onClick: () => void) {
    return <NavLink component="button" {...{ label, onClick }} leftSection={<Picture size={18} stroke={1.6} />} />;
  }

  return (
    <AppShell navbar={{ width: 216, breakpoint: "sm", collapsed: { mobile: !isOpen } }} padding="lg">
      <AppShell.Navbar p="sm">
        <Group gap="xs" px="xs" py={6}>
          <img src={logo} alt="" width={26} />
          <Text fw={650} size="md">
            Loadstone
          </Text>
          <Burger opened onClick={menu.close} hiddenFrom="sm" size="sm" ml="auto" aria-label="Close the menu" />
        </Group>
        <AppShell.Section grow>
          <Heading>Data Loading</Heading>
          {link("/jobs", "Jobs", IconStack2)}
          {link("/connections", "Connections", IconPlugConnected)}
          {link("/workers", "Workers", IconServer)}
          {link("/activity", "Activity", IconHistory)}
          {user.is_admin && (
            <>
              <Heading>Admin</Heading>
              {link("/users", "Users", IconUsers)}
              {link("/folders", "Server folders", IconFolder)}
            </>
          )}
        </AppShell.Section>
        {link("/account", user.name, IconUserCircle)}
        {action(isDark ? "Light theme" : "Dark theme", isDark ? IconSun : IconMoon, () =>
          setColorScheme(isDark ? "light" : "dark"),
        )}
        {action("Sign out", IconLogout, signOut)}
      </AppShell.Navbar>
      <AppShell.Main>
        <Burger onClick={menu.open} hiddenFrom="sm" size="sm" aria-label="Open the menu" />
        <Suspense fallback={<Pending error={null} />}>
          <Outlet />
        </Suspense>
      </AppShell.Main>
    </AppShell>
  );
}

function Heading({ children }: { children: string }) {
  return (
    <Text size="xs" fw={550} c="dimmed" px="sm" mt="lg" mb={4}>
      {children}
    </Text>
  );
}
