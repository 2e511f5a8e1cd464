def test_asking_by_the_answers_saves_questions_and_its_confidence_holds(small_run, stored):
    for results in small_run("typing_tool"), stored:
        ratios = results("typing_tool_ratios", "view", "method").loc["all tables"].ratio
        assert ratios["unlimited rounds"] < 0.85 and ratios["unlimited rounds"] < ratios["tree"]
        assert (results("typing_tool_confidence").excess.abs() < 0.06).all()
    ratios = stored("typing_tool_ratios", "view", "method").loc["all tables"].ratio
    assert ratios["unlimited rounds"] < 0.62 and ratios["three lists"] < 0.75
