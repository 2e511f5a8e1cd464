def test_asking_by_the_answers_saves_questions_and_its_confidence_holds(small_run, stored):
    for results in small_run("typing_tool"), stored:
        ratios = results("typing_tool_ratios", "view", "method").loc["all tables"].ratio
        assert ratios["interview"] < 0.75 and ratios["unlimited rounds"] < 0.75
        leads = results("typing_tool_leads", "segments", "rival").lead
        assert (leads["k-means"] > 0).all() and (leads["real classes"] > -3).all()
        excess = results("typing_tool_confidence", "segments", "method").excess
        assert (excess.drop("naive Bayes", level="method").abs() < 0.06).all()


def test_the_stored_run_clears_its_floors(stored):
    ratios = stored("typing_tool_ratios", "view", "method").loc["all tables"]
    assert ratios.ratio["interview"] <= 0.55 and ratios.ratio["three lists"] <= 0.72
    assert ratios.low["one list"] <= 1
    excess = stored("typing_tool_confidence", "segments", "method").excess
    assert (excess.drop("naive Bayes", level="method").abs() <= 0.03).all()
