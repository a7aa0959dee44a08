#ifndef AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_
#define AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_

#include <Eigen/Core>

namespace autotune {

// One row for each config, and one column for each knob, scaled to run from 0 to 1.
using Points = Eigen::MatrixXf;

// How alike the speeds of two configs are expected to be: exp(-distance). Each knob adds to the
// distance once for differing at all, and once more in proportion to the difference. So a knob may
// turn out to be a choice, a size, or of no account.
struct Covariance {
  // At first every knob counts a little.
  explicit Covariance(Eigen::Index knobs);

  // Takes a few steps towards the weights under which these speeds are likeliest. `speeds` must
  // have mean 0 and deviation 1.
  void Fit(const Points& points, const Eigen::VectorXf& speeds);

  // Two for each knob, and last the variance of what the knobs do not explain.
  Eigen::VectorXd log_weights;
};

// What is believed of the speeds of a fixed pool of configs. A further measurement costs time in
// proportion to the pool times the measurements before it.
class GaussianProcess {
 public:
  // `most_points` bounds what Add may be given in all.
  GaussianProcess(const Covariance& covariance, Points pool, Eigen::Index most_points);

  // Configs that have been measured, or are about to be.
  void Add(const Points& points);

  // For each config of the pool, its expected speed plus that many deviations. `speeds` are those
  // of the first points that were added. The others only make their surroundings less unknown.
  Eigen::VectorXf Hopes(const Eigen::VectorXf& speeds, float deviations) const;

 private:
  Eigen::VectorXf Covariances(const Eigen::Ref<const Points>& points,
                              const Eigen::RowVectorXf& other) const;

  Eigen::VectorXf weights_;
  Points pool_;
  Eigen::Index count_ = 0;
  Points points_;
  // The Cholesky factor of the points' covariances, and the pool's covariances divided by it.
  Eigen::MatrixXf factor_;
  Eigen::MatrixXf projections_;
  Eigen::VectorXf variances_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_GAUSSIAN_PROCESS_H_
