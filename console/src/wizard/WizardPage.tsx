import { Button, Group, Paper, Stack, Stepper, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams, useSearchParams } from "react-router";
import { type Api, api, body, type Load } from "../api/client";
import { JOBS, Page } from "../parts/Page";
import { Pending } from "../parts/Problem";
import { useMe } from "../shell/session";
import { ColumnsStep } from "./ColumnsStep";
import { BLANK, hasSource, hasTarget, useDraft } from "./draft";
import { MappingStep } from "./MappingStep";
import { ReviewStep } from "./ReviewStep";
import { SourceStep } from "./SourceStep";
import { TargetStep } from "./TargetStep";

const STEPS = ["Source", "Input columns", "Target", "Mapping", "Review and Start"];

export function WizardPage() {
  const { job } = useParams();
  const params = { path: { job: job ?? "" } };
  const saved = useQuery({
    queryKey: ["preview", "saved", job],
    queryFn: () =>
      Promise.all([
        body(api.GET("/api/jobs/{job}", { params })),
        body(api.GET("/api/jobs/{job}/document", { params })),
      ]),
    enabled: Boolean(job),
    gcTime: 0,
    staleTime: Number.POSITIVE_INFINITY,
  });
  if (!job) return <Wizard key="new" saved={BLANK} />;
  return saved.data ? (
    <Wizard key={job} existing={saved.data[0]} saved={saved.data[1] as Load} />
  ) : (
    <Pending error={saved.error} />
  );
}

function Wizard({ saved, existing }: { saved: Load; existing?: Api["JobSummary"] }) {
  const me = useMe();
  const navigate = useNavigate();
  const draft = useDraft(saved, existing?.owner ?? me.name, existing);
  const [address, setAddress] = useSearchParams();
  const reachable = !hasSource(draft.job) ? 1 : hasTarget(draft.job) ? 5 : 3;
  const step = Math.max(1, Math.min(Number(address.get("step")) || 1, reachable));
  function go(next: number) {
    setAddress({ step: String(next) });
    window.scrollTo(0, 0);
  }
  const here = existing ? `/jobs/${existing.id}` : "/jobs";

  const leaving = (
    <>
      <Button
        variant="subtle"
        color="gray"
        mr="auto"
        onClick={() => {
          draft.discard();
          navigate(here);
        }}
      >
        Discard
      </Button>
      {step === reachable && step < 5 && (
        <Text c="dimmed">{step === 1 ? "Choose the files to load." : "Connect, and choose a table."}</Text>
      )}
      {step > 1 && (
        <Button variant="default" onClick={() => go(step - 1)}>
          Back
        </Button>
      )}
    </>
  );
  return (
    <Page
      section="Data Loading"
      above={existing ? [JOBS, { label: existing.name, to: here }] : [JOBS]}
      title={existing ? "Edit job" : "Create job"}
    >
      <Paper p="md">
        <Stepper active={step - 1} onStepClick={(index) => go(index + 1)} size="xs" iconSize={28}>
          {STEPS.map((label, index) => (
            <Stepper.Step key={label} label={label} allowStepSelect={index < reachable} />
          ))}
        </Stepper>
      </Paper>
      {/* These two stay mounted, so that a half-typed login is there on the way back. */}
      <Stack display={step === 1 ? undefined : "none"}>
        <SourceStep draft={draft} />
      </Stack>
      <Stack display={step === 3 ? undefined : "none"}>
        <TargetStep draft={draft} isShown={step === 3} />
      </Stack>
      {step === 2 && <ColumnsStep draft={draft} />}
      {step === 4 && <MappingStep draft={draft} />}
      {step === 5 ? (
        <ReviewStep draft={draft} leaving={leaving} />
      ) : (
        <Group className="wizard-footer" gap="xs">
          {leaving}
          <Button disabled={step === reachable} onClick={() => go(step + 1)}>
            Next
          </Button>
        </Group>
      )}
    </Page>
  );
}
