import { Alert, Button, Code, Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type Api, api, body, kindOf, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { listed } from "../parts/format";
import { useMe } from "../shell/session";
import { showMoved } from "./MoveJobs";

type Offer = Api["Offer"];

const fetchOffers = () => body(api.GET("/api/job-offers"));

/** The jobs that this user has been offered, or has offered to someone. */
export function Offers() {
  const me = useMe();
  const { data = [] } = useQuery({ queryKey: ["offers"], queryFn: fetchOffers });
  const [opened, setOpened] = useState<Offer>();
  const remove = useChange((id: number) => body(api.DELETE("/api/job-offers/{id}", { params: { path: { id } } })));
  return (
    <>
      {data.map((offer) => {
        const [isMine, names] = [offer.recipient === me.name, listed(offer.jobs.map(({ name }) => name))];
        return (
          <Alert key={offer.id} p="sm">
            <Group gap="xs">
              <Text flex={1}>
                {isMine ? `${offer.sender} offers you ${names}.` : `You have offered ${names} to ${offer.recipient}.`}
              </Text>
              {isMine && (
                <Button size="xs" onClick={() => setOpened(offer)}>
                  Review
                </Button>
              )}
              <Button size="xs" variant="default" onClick={() => remove.mutate(offer.id)}>
                {isMine ? "Decline" : "Withdraw"}
              </Button>
            </Group>
          </Alert>
        );
      })}
      {opened && <OfferDialog offer={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function OfferDialog({ offer, onClose }: { offer: Offer; onClose: () => void }) {
  // It changes only with a refusal that says so, or the user could accept what they have not read.
  const [{ id, sender, jobs, revision }, setShown] = useState(offer);
  async function showLatest(error: Error): Promise<never> {
    const latest = kindOf(error) === "stale_version" && (await fetchOffers()).find((each) => each.id === id);
    if (latest) setShown(latest);
    throw error;
  }
  const accept = useChange(
    () =>
      body(api.POST("/api/job-offers/{id}/acceptance", { params: { path: { id } }, body: { revision } })).catch(
        showLatest,
      ),
    {
      inForm: true,
      onSuccess(moved) {
        showMoved(moved);
        onClose();
      },
    },
  );
  return (
    <Dialog
      title={`Jobs from ${sender}`}
      submitLabel="Accept"
      size="xl"
      change={accept}
      onSubmit={() => accept.mutate(undefined)}
      onClose={onClose}
    >
      <Text c="dimmed">Once they are yours, they run with your rights and your connections.</Text>
      {jobs.map(({ name, schedule, notifies, yaml }) => (
        <Stack key={name} gap={4}>
          <Text fw={550}>{name}</Text>
          <Text c="dimmed">
            Schedule: {schedule ?? "none"} · Notifies: {notifies.join(", ") || "nobody"}
          </Text>
          <Code block>{yaml}</Code>
        </Stack>
      ))}
    </Dialog>
  );
}
