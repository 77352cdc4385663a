"""A job's state, folded from the decisions of the device that runs it.

The fold is the guard. Whatever is written, by whichever device or copy of a disk, a subtask has one
open award and one charge, it costs no more than is allotted, and the allotments fit the ceiling.
"""

from collections import Counter
from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from .decisions import (
    Allotted,
    Awarded,
    Bidding,
    BudgetAsked,
    Charged,
    Decision,
    Dropped,
    Ended,
    Raised,
    Rated,
    Released,
    Summarised,
    Tidied,
)
from .plans import Amount
from .values import Award, JobState, Ledger


class Work(BaseModel):
    """One subtask's allotment, awards and result."""

    allotted: Amount
    state: Literal["pending", "awarded", "completed", "failed", "skipped", "canceled"] = "pending"
    awards: list[Award] = Field(default=[])
    bidding: Bidding | None = None
    auctions: int = 0
    asked: BudgetAsked | None = None
    result: str | None = None
    error: str | None = None

    @property
    def reserved(self) -> Decimal:
        return self.awards[-1].price if self.state == "awarded" else Decimal(0)

    @property
    def spent(self) -> Decimal:
        return sum((award.cost or Decimal(0) for award in self.awards), Decimal(0))

    @property
    def is_over(self) -> bool:
        return self.state not in ("pending", "awarded")


class State(BaseModel):
    """One job, after the decisions so far."""

    id: str
    device: str
    created_at: datetime
    ceiling: Amount
    works: dict[str, Work]
    state: JobState = "running"
    error: str | None = None
    # Tasks that may still run and approvals that may still wait, though nothing comes of them.
    loose: list[str] = Field(default=[])
    summary: Summarised | None = None
    version: str

    @property
    def ledger(self) -> Ledger:
        reserved = sum((work.reserved for work in self.works.values()), Decimal(0))
        spent = sum((work.spent for work in self.works.values()), Decimal(0))
        left = self.ceiling - reserved - spent
        return Ledger(ceiling=self.ceiling, reserved=reserved, spent=spent, available=left)

    def outcomes(self) -> Counter[tuple[str, bool]]:
        """Each worker's good and bad outcomes, which count once the job has ended."""
        awards = (each for work in self.works.values() for each in work.awards)
        return Counter(
            (a.worker, a.good) for a in awards if a.good is not None and self.state != "running"
        )

    def _close(self, work: Work, **changes: object) -> None:
        work.awards[-1] = work.awards[-1].model_copy(update=changes)

    def _stop_asking(self, work: Work) -> None:
        self.loose += [work.asked.subject] if work.asked else []
        work.asked = None

    def take(self, decision: Decision) -> None:
        """Apply a decision. One that no longer fits changes nothing."""
        match decision:
            case Tidied():
                self.loose = [id for id in self.loose if id not in decision.ids]
            case Summarised():
                self.summary = decision
            case Rated() if (work := self.works[decision.subtask]).state == "completed":
                self._close(work, good=decision.good)
            case Awarded():
                self._award(self.works[decision.subtask], decision)
            case _ if self.state != "running":
                pass
            case Raised():
                self.ceiling = max(self.ceiling, decision.ceiling)
            case Ended():
                self._end(decision)
            case Charged() | Released():
                self._settle(self.works[decision.subtask], decision)
            case Bidding() | BudgetAsked() | Allotted() | Dropped():
                if (work := self.works[decision.subtask]).state == "pending":
                    self._prepare(work, decision)
            case _:
                pass

    def _prepare(self, work: Work, decision: Bidding | BudgetAsked | Allotted | Dropped) -> None:
        if isinstance(decision, Bidding):
            work.auctions += decision.round == 1 and bool(decision.calls)
            work.bidding = decision
            return
        self._stop_asking(work)
        if isinstance(decision, BudgetAsked):
            work.asked = decision
        elif isinstance(decision, Dropped):
            work.state, work.error = decision.state, decision.error
        else:
            amounts = {id: decision.amounts.get(id, w.allotted) for id, w in self.works.items()}
            covers = all(amounts[id] >= w.reserved + w.spent for id, w in self.works.items())
            if covers and sum(amounts.values()) <= self.ceiling:
                for id, each in self.works.items():
                    each.allotted = amounts[id]

    def _award(self, work: Work, decision: Awarded) -> None:
        is_next = work.state == "pending" and decision.number == len(work.awards)
        if is_next and self.state == "running" and decision.award.price <= work.allotted:
            self._stop_asking(work)
            work.state, work.awards = "awarded", [*work.awards, decision.award]
        elif all(each.task != decision.award.task for each in work.awards):
            self.loose.append(decision.award.task)

    def _settle(self, work: Work, decision: Charged | Released) -> None:
        if work.state != "awarded" or work.awards[-1].task != decision.task:
            return
        if isinstance(decision, Released):
            self._close(work, state="released", **decision.model_dump(exclude={"subtask", "task"}))
            work.state, self.loose = "pending", [*self.loose, decision.task]
        elif decision.cost <= work.reserved:
            self._close(work, state="charged", cost=decision.cost, good=True)
            work.state, work.result = "completed", decision.result

    def _end(self, decision: Ended) -> None:
        for id, work in self.works.items():
            if work.state == "awarded":
                why = decision.error or decision.state
                self._settle(work, Released(subtask=id, task=work.awards[-1].task, error=why))
            self._stop_asking(work)
            work.state = work.state if work.is_over else "canceled"
        self.state, self.error = decision.state, decision.error
