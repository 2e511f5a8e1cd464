def test_buying_earns_nearly_everything_for_half_the_price_and_keeps_its_promises(small_run, stored):
    for results, floor in (small_run("paying_for_decisions"), 0.95), (stored, 0.98):
        headline = results("paying_for_decisions_headline", "files", "method").loc["as published"]
        ours, everything = headline.loc["DecisionAcquisition"], headline.loc["everything"]
        assert ours.share > floor and ours.spend < everything.spend / 2
        promises = results("paying_for_decisions_promises", "table").sum()
        assert promises.earned > 0.7 * promises.promised
        assert promises.earned > 2 * max(promises.spent, promises["earned at random"])
        assert results("paying_for_decisions_pair")["payoff per row"][0] > 0.9
