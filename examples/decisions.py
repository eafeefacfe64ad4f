"""One trained model under new prices, a review team of fixed size, a floor and a new balance."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import csopt

X, y = make_classification(8000, weights=[0.8], flip_y=0.05, random_state=0)
X_train, X_new, y_train, y_new = train_test_split(X, np.array(["good", "bad"])[y], random_state=0)
costs = {"bad": {"good": 5}, "good": {"bad": 1}}

search = csopt.CostSearchCV(costs, backend="linear", loss="cross_entropy", n_trials=3)
search.fit(X_train, y_train).model_.save("loans")
model = csopt.load("loans")

for price in (5, 20):
    flagged = model.predict(X_new, {"fn": price}) == "bad"
    print(f"When a miss costs {price}, {flagged.mean():.0%} of the rows are flagged.")

with_review = {"bad": {"good": 5, "review": 0.4}, "good": {"bad": 1, "review": 0.4}}
table = model.decide(X_new, with_review, capacity=100)
print(*table.attrs["notes"])

table = model.decide(X_new, min_recall=0.9)
recall = (table["decision"][y_new == "bad"] == "bad").mean()
print(*table.attrs["notes"], f"On the new rows recall is {recall:.3f}.")

calmer = (y_new == "good") | (np.arange(len(y_new)) % 4 == 0)
table = model.decide(X_new[calmer], priors="estimate")
print(*table.attrs["notes"], f"In truth {(y_new[calmer] == 'bad').mean():.1%} are bad.")
